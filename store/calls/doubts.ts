// A doubt records that a call of a tool may have taken effect, for example because its worker died. A person then has
// to approve the next call. A doubt holds for a whole scope: a session, or a root run and its subagents.
import { LRUCache } from 'lru-cache';
import type { Call, FlowCall } from '../../core/call-types.ts';
import { EARLIER_CALL } from '../../core/calls.ts';
import type { StampedEvent } from '../../core/events.ts';
import { isRef, preview } from '../../core/ref.ts';
import type { State } from '../../core/state.ts';
import { digest } from '../../util/hash.ts';
import { type Json, sortedEntries } from '../../util/json.ts';
import { type Db, insertNew, type RunRow, type Sql, stateIn } from '../database.ts';
import { lockRun } from '../lock.ts';

/**
 * While there is a `reason`, every call of the tool needs approval. Once a person has decided, only calls with one of
 * the `inputs` do: these are hashes of the arguments that were in doubt or rejected, and not approved since. `id` is
 * the id of the call that raised the doubt. A flow has one row for all its calls, with only `undone`.
 */
type Doubt = { id: string; reason?: string; inputs: string[]; undone?: Undone[] };

/**
 * A flow's call that had an effect, and that a reset took out of the log. `key` is its idempotency key. `approvedAt` is
 * the time of the event that let it run again.
 */
export type Undone = Pick<Call, 'name' | 'input'> &
  Required<Pick<FlowCall, 'place' | 'hash' | 'key'>> & { approvedAt?: number };

const RESET = { id: 'reset', reason: 'A reset undid an earlier call of this tool, but not what it did.' };

const MAX_INPUTS = 200;
const SAME_INPUT = 'An earlier call with these arguments may have taken effect.';

/** The rows are derived from the log, and written in the same transaction as the events. */
export class Doubts {
  readonly #sql: Sql;
  /** The upgraded runs that `adopt` has dealt with, and can skip from now on. */
  readonly #adopted = new LRUCache<string, true>({ max: 1000 });

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Reads the scope's doubts. Returns a function that says why a call needs approval, if it does. */
  async in(scope: string, db = this.#sql.db): Promise<(call: Call) => Call['doubt']> {
    const doubts = await this.#read(db, scope);
    return (call) => {
      const { id = '', reason, inputs } = doubts.get(call.name) ?? {};
      if (reason) return { id, reason };
      return inputs && namesOf(call).some((name) => inputs.includes(name)) ? { id, reason: SAME_INPUT } : undefined;
    };
  }

  /** The tools in the run's scope with a doubt that nobody has decided on. */
  async unsettled(run: RunRow): Promise<string[]> {
    await this.adopt(run);
    return [...(await this.#read(this.#sql.db, run.scope))].flatMap(([tool, { reason }]) => (reason ? tool : []));
  }

  /**
   * Raises and settles doubts for the events of one append. Nothing can interleave: the root run is locked, and a
   * session runs one root run at a time.
   */
  async note(tx: Db, run: RunRow, added: { event: StampedEvent; before: State }[]): Promise<void> {
    const { scope } = run;
    for (const { event, before } of added) {
      const call = 'call' in event ? before.calls.find(({ id }) => id === event.call) : undefined;
      if (call?.flow && call.doubt && event.type === 'approval_granted')
        await this.#allowAgain(tx, run, call.flow, event.at);
      // A flow asks a person about each doubtful call by itself.
      if (!call || call.flow) continue;
      if (event.type === 'tool_finished' && !call.readOnly && (event.doubt || event.outcome === 'unknown')) {
        await this.raise(tx, scope, call, event.doubt ?? `${EARLIER_CALL} Its input was ${preview(call.input)}`);
      }
      if (!call.doubt && !before.doubtful.includes(call.name)) continue;
      if (event.type === 'approval_granted') {
        const edit = event.input !== undefined && { input: event.input, parsed: event.parsed };
        await this.#decide(tx, scope, { ...call, ...edit }, true);
      }
      // The model can reword a subagent's task to evade a list of rejected inputs, so only an approval ends that doubt.
      if (event.type === 'approval_rejected' && !event.expired && call.via !== 'agent')
        await this.#decide(tx, scope, call, false);
    }
  }

  async raise(tx: Db, scope: string, call: Call, reason: string): Promise<void> {
    const { inputs = [] } = (await this.#read(tx, scope)).get(call.name) ?? {};
    await this.#write(tx, scope, call.name, { id: call.id, reason, inputs: [...inputs, ...namesOf(call)] });
  }

  /** Doubts the calls, which had an effect in steps that a reset has undone. Approvals among the `lost` events lapse. */
  async raiseUndone(tx: Db, run: RunRow, calls: Call[], lost: StampedEvent[]): Promise<void> {
    for (const call of calls) if (!call.flow) await this.raise(tx, run.scope, call, RESET.reason);
    const more = calls.flatMap(({ id, name, input, flow }) =>
      flow ? { name, input, place: flow.place, hash: flow.hash, key: flow.key ?? id } : [],
    );
    const lapsed = new Set(lost.flatMap(({ type, at }) => (type === 'approval_granted' ? at : [])));
    const earlier = (await this.undoneIn(run, tx)).map(({ approvedAt, ...call }) =>
      approvedAt && !lapsed.has(approvedAt) ? { ...call, approvedAt } : call,
    );
    const undone = [...new Map([...earlier, ...more].map((call) => [call.key, call])).values()];
    if (undone.length > 0) await this.#writeUndone(tx, run, undone);
  }

  async undoneIn(run: RunRow, db = this.#sql.db): Promise<Undone[]> {
    return (await this.#read(db, run.scope)).get(rowOfFlow(run))?.undone ?? [];
  }

  /** Gives the retry of a flow the undone calls of its source. Repeating it changes nothing. */
  async inheritUndone(source: RunRow, retry: RunRow): Promise<void> {
    const row = (await this.#read(this.#sql.db, source.scope)).get(rowOfFlow(source));
    if (row) await this.#add(retry, new Map([[rowOfFlow(retry), row]]));
  }

  /** Gives a fork or a retry the doubts of its source, and doubts `tools` as well. Repeating it changes nothing. */
  async inherit(source: RunRow, run: RunRow, tools: string[]): Promise<void> {
    await this.adopt(source);
    await this.#add(run, new Map([...(await this.#read(this.#sql.db, source.scope)), ...doubtsAbout(tools)]));
  }

  /**
   * Event format 1 kept doubts in each run's state. If this run began in that format, copies its scope's doubts to the
   * table.
   */
  async adopt(run: RunRow, { rules, upgraded, version }: State = stateIn(this.#sql, run)): Promise<void> {
    if (version === 0 || (rules > 1 && !upgraded) || this.#adopted.has(run.id)) return;
    const runs = this.#sql.db.selectFrom('runs').select('state');
    const rows = await (
      run.session ? runs.where('session', '=', run.session) : runs.where('root', '=', run.root)
    ).execute();
    await this.#add(run, new Map(doubtsAbout(rows.flatMap((row) => stateIn(this.#sql, row).doubtful))));
    if (upgraded) this.#adopted.set(run.id, true);
  }

  /** Records a person's decision, unless a newer doubt was raised after the person was asked. */
  async #decide(tx: Db, scope: string, call: Call, isApproval: boolean): Promise<void> {
    const { id = '', inputs = [] } = (await this.#read(tx, scope)).get(call.name) ?? {};
    if (id !== (call.doubt?.id ?? '')) return;
    const decided = namesOf(call);
    const others = inputs.filter((input) => !decided.includes(input));
    await this.#write(tx, scope, call.name, { id, inputs: isApproval ? others : [...others, ...decided] });
  }

  async #allowAgain(tx: Db, run: RunRow, { place, hash }: FlowCall, at: number): Promise<void> {
    const undone = await this.undoneIn(run, tx);
    const allowed = undone.filter((call) => call.place === place && call.hash === hash && !call.approvedAt);
    for (const call of allowed) call.approvedAt = at;
    if (allowed.length > 0) await this.#writeUndone(tx, run, undone);
  }

  #writeUndone(tx: Db, run: RunRow, undone: Undone[]): Promise<void> {
    return this.#write(tx, run.scope, rowOfFlow(run), { id: RESET.id, inputs: [], undone });
  }

  /** Skips a tool that already has a row, so that a doubt which was decided does not come back. */
  async #add({ id, scope }: RunRow, doubts: Map<string, Doubt>): Promise<void> {
    if (doubts.size === 0) return;
    const rows = [...doubts].map(([tool, doubt]) => ({ scope, tool, data: this.#sql.codec.encode(doubt) }));
    await this.#sql.write(async (tx) => {
      // A doubt quotes its call's input, so none may be added for a run that has been erased.
      await lockRun(this.#sql, tx, id);
      await insertNew(tx.insertInto('doubts').values(rows));
    });
  }

  async #read(db: Db, scope: string): Promise<Map<string, Doubt>> {
    const rows = await db.selectFrom('doubts').selectAll().where('scope', '=', scope).execute();
    return new Map(rows.map(({ tool, data }) => [tool, this.#sql.codec.decode(data)]));
  }

  async #write(tx: Db, scope: string, tool: string, doubt: Doubt): Promise<void> {
    const data = this.#sql.codec.encode({ ...doubt, inputs: doubt.inputs.slice(-MAX_INPUTS) });
    const insert = tx.insertInto('doubts').values({ scope, tool, data });
    await insert.onConflict((same) => same.columns(['scope', 'tool']).doUpdateSet({ data })).execute();
  }
}

/**
 * The doubt about a flow's request that repeats an undone call, and that call's key if it had the same place. The code
 * may have changed since the reset, so the same request is doubted at any place.
 */
export function doubtOfUndone(undone: Undone[], { place, hash }: Pick<FlowCall, 'place' | 'hash'>) {
  const same = undone.filter((call) => call.hash === hash && !call.approvedAt);
  return same.length > 0 ? { doubt: RESET, key: same.find((call) => call.place === place)?.key } : undefined;
}

/**
 * Hashes of a call's arguments, as written and as parsed, ignoring key order. Plain hashes are safe in an encrypted
 * row.
 */
function namesOf({ input, parsed }: Call): string[] {
  const nameOf = (value: Json) =>
    isRef(value) ? value.$blob : digest(JSON.stringify(value, (_, inner) => sortedEntries(inner)));
  return parsed === undefined ? [nameOf(input)] : [nameOf(input), nameOf(parsed)];
}

/** No tool's name has a space. */
const rowOfFlow = ({ id }: RunRow) => `flow ${id}`;

const doubtsAbout = (tools: string[]): [string, Doubt][] =>
  tools.map((tool) => [tool, { id: '', reason: EARLIER_CALL, inputs: [] }]);
