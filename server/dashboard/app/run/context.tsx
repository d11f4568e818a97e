// Shows the context that a turn gives the model along with the message. The log holds only the ids of a user's
// memories, so their text is fetched.
import { parseJson } from '../../../../util/json.ts';
import { useAccess } from '../access.ts';
import { plural } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { Fold } from '../ui/fold.tsx';
import { useRunView } from './view.ts';

const MEMORIES = /(?<=Your memories of this user:) (\[.*\])\n?/;

/** Release 0.1.0 logged `text` in place of `version`. */
type Mention = { id: string; version?: number; text?: string };

export function Context({ text }: { text: string }) {
  const parts = text.split(MEMORIES).map((part, index) => {
    const mentions = index % 2 === 1 && parseJson(part);
    return Array.isArray(mentions) ? <Memories mentions={mentions as Mention[]} /> : <p class="verbatim">{part}</p>;
  });
  return <Fold summary="Context given to the model">{parts}</Fold>;
}

function Memories({ mentions }: { mentions: Mention[] }) {
  const { client } = useAccess();
  const { user, tenant } = useRunView().summary;
  const memories = useQuery(async () => (user ? client.memories.list(user, { tenant }) : undefined), []).data;
  if (!memories || mentions.length === 0)
    return <p>{mentions.length > 0 ? plural(mentions.length, 'note') : 'None'}</p>;
  return (
    <ul>
      {mentions.map(({ id, version, text }) => {
        const now = memories.find((memory) => memory.id === id);
        if (!now) return <li>A memory that has since been erased</li>;
        const isSame = version === now.updatedAt || text === now.text;
        return <li>{isSame ? now.text : `A memory that has since been changed to: ${now.text}`}</li>;
      })}
    </ul>
  );
}
