// A workflow interceptor that passes the headers of a workflow's start on to its activities and children.
export function interceptors() {
  let headers = {};
  const pass = (input, next) => next({ ...input, headers: { ...input.headers, ...headers } });
  return {
    inbound: [{ execute: (input, next) => (({ headers } = input), next(input)) }],
    outbound: [{ scheduleActivity: pass, scheduleLocalActivity: pass, startChildWorkflowExecution: pass }],
  };
}
