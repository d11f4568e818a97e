import { command } from '../command.ts';
import { describeMessage } from '../messages.ts';
import { offerMore, PAGING, pagingOf, table, when } from '../table.ts';
import { UsageError } from '../usage.ts';

export default command({
  usage: '[list|show|clear|delete] [SESSION]',
  options: {
    user: { type: 'string', value: 'ID', help: 'List only the sessions of this user' },
    ...PAGING,
    force: { type: 'boolean', help: 'Delete it even if one of its runs is open' },
  },
  async run({ args: [action = 'list', id], flags, client, print }) {
    if (action === 'list' && id === undefined) {
      const filter = { user: flags.user, ...pagingOf(flags) };
      const page = await (await client()).sessions.list(filter);
      const rows = page.map((session) => [
        session.id,
        session.user ?? '',
        String(session.runs),
        when(session.updatedAt),
      ]);
      print(page, page.length > 0 ? table(['SESSION', 'USER', 'RUNS', 'LAST USED'], rows) : 'No sessions.');
      offerMore('sessions', flags, page);
    } else if (action === 'show' && id !== undefined) {
      const session = await (await client()).sessions.get(id);
      print(session, session.messages.map(describeMessage).join('\n') || 'No messages.');
    } else if (action === 'clear' && id !== undefined) {
      await (await client()).sessions.clear(id);
      print({ cleared: id }, 'Cleared. Its next run starts a new conversation, and its runs stay readable.');
    } else if (action === 'delete' && id !== undefined) {
      await (await client()).sessions.delete(id, { force: flags.force });
      print({ deleted: id }, 'Deleted, with its runs.');
    } else throw new UsageError('Usage: perdure sessions [list], or perdure sessions show|clear|delete SESSION');
  },
});
