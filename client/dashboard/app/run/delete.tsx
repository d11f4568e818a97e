import { useState } from 'preact/hooks';
import { hasCode } from '../../../../agents/errors.ts';
import type { DeleteOptions } from '../../../backend.ts';
import { linkBackTo } from '../route.ts';
import { Confirm } from '../ui/dialog.tsx';
import { notify } from '../ui/notices.tsx';

/** `open`: a run is under way. It is ended only if the dialog has said so. */
type Props = {
  what: 'run' | 'session';
  subject: string;
  open: boolean;
  act: (options: DeleteOptions) => Promise<void>;
};

export function DeleteButton({ what, subject, open, act }: Props) {
  // The page may not show the run that is open.
  const [wasRefused, setWasRefused] = useState(false);
  async function remove() {
    await act({ force: open || wasRefused }).catch((error: unknown) => {
      if (hasCode(error, 'conflict')) {
        setWasRefused(true);
        throw new Error('Nothing was deleted. Delete again to end the run that is open.');
      }
      // The answer to an earlier try may have been lost.
      if (!hasCode(error, 'not_found')) throw error;
    });
    notify(`The ${what} is deleted.`, { subject });
    location.replace(linkBackTo(`${what}s`));
  }
  return (
    <Confirm label="Delete" title={`Delete this ${what}?`} verb={`Delete ${what}`} danger act={remove}>
      <p>
        {(open || wasRefused) && 'A run is still under way, and will be ended at once. '}
        {what === 'run' ? 'The run and its subagents' : "All the session's runs"} are deleted from the store and from
        Temporal. This cannot be undone.
      </p>
    </Confirm>
  );
}
