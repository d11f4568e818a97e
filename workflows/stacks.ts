// The SDK takes a stack trace for every promise that a workflow makes, which was nearly half of the sandbox's time.
// No user code runs here, so little is lost without them. Remove this line to debug the workflow itself.
(Error as { stackTraceLimit?: number }).stackTraceLimit = undefined;
