// The frame around every page: the sidebar with navigation, theme switch and sign-out.
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { isOperator } from '../../../client/remote/wire.ts';
import { useAccess } from './access.ts';
import { useQuery } from './hooks.ts';
import { savedKey } from './key.ts';
import { link } from './route.ts';
import { Icon, IconButton } from './ui/icon.tsx';
import { Notices } from './ui/notices.tsx';
import { PAGE_SIZE } from './ui/page.tsx';

const SECTIONS = [
  ['overview', 'Overview'],
  ['agents', 'Agents'],
  ['runs', 'Runs'],
  ['inbox', 'Inbox'],
  ['sessions', 'Sessions'],
  ['memories', 'Memories'],
  ['evals', 'Evals'],
] as const;

type Props = { section: string; onSignOut: () => void; children: ComponentChildren };

export function Shell({ section, onSignOut, children }: Props) {
  const { client, me } = useAccess();
  const waiting = useQuery(() => client.list({ decidable: true, limit: PAGE_SIZE }), [], 5000).data ?? [];
  const total = waiting.flatMap((run) => run.pending).filter(({ sent }) => !sent).length;
  const isOffered: Record<string, boolean> = { overview: me.admin, evals: isOperator(me) };
  return (
    <div class="shell">
      <div class="sidebar">
        <a class="brand" href="#/">
          <img src="dashboard.svg" alt="" />
          Perdure
        </a>
        <nav aria-label="Sections">
          {SECTIONS.filter(([name]) => isOffered[name] ?? true).map(([name, label]) => (
            <a href={link(name)} aria-current={name === section ? 'page' : undefined}>
              <Icon name={name} />
              {label}
              {name === 'inbox' && total > 0 && (
                <span class="count">{waiting.length < PAGE_SIZE ? total : `${total}+`}</span>
              )}
            </a>
          ))}
        </nav>
        <div class="account">
          <span class="clip">{[me.user ?? 'API key', me.tenant].filter(Boolean).join(' · ')}</span>
          <ThemeSwitch />
          {savedKey() && <IconButton icon="leave" label="Sign out" onClick={onSignOut} />}
        </div>
      </div>
      {children}
      <Notices />
    </div>
  );
}

const THEME = 'perdure theme';

function ThemeSwitch() {
  const [chosen, setChosen] = useState(localStorage.getItem(THEME) ?? '');
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = chosen;
    localStorage.setItem(THEME, chosen);
  }, [chosen]);
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const other = (chosen || system) === 'dark' ? 'light' : 'dark';
  const toggle = () => setChosen(other === system ? '' : other);
  return <IconButton icon={other} label={`Use the ${other} theme`} onClick={toggle} />;
}
