import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { Icon } from './icon.tsx';

type Props = {
  kind?: string;
  summary: ComponentChildren;
  open?: boolean;
  onToggle?: (open: boolean) => void;
  children: ComponentChildren;
};

/** A collapsible section, whose content is rendered only while open. `open` applies until the user toggles it. */
export function Fold({ kind = 'aside', summary, open = false, onToggle, children }: Props) {
  const [chosen, setChosen] = useState<boolean>();
  const shown = chosen ?? open;
  const toggle = (event: Event) => {
    event.preventDefault();
    setChosen(!shown);
    onToggle?.(!shown);
  };
  return (
    <details class={`fold ${kind}`} open={shown}>
      <summary onClick={toggle}>
        <Icon name="chevron" />
        {summary}
      </summary>
      {shown && <div class="inside">{children}</div>}
    </details>
  );
}
