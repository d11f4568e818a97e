const RING = 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z';

const PATHS = {
  overview: 'M4 4v16h16M9 16v-4M13.5 16V7M18 16v-6',
  agents: 'M7 8h10a3 3 0 0 1 3 3v6a3 3 0 0 1-3 3H7a3 3 0 0 1-3-3v-6a3 3 0 0 1 3-3zM12 8V4M9 13v2M15 13v2',
  runs: 'M3 12h4l3-7 4 14 3-7h4',
  inbox: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5',
  sessions: 'M6 4h12a2 2 0 0 1 2 2v9a2 2 0 0 1-2 2H9l-5 4V6a2 2 0 0 1 2-2z',
  memories: 'M7 3h10a1 1 0 0 1 1 1v17l-6-4-6 4V4a1 1 0 0 1 1-1z',
  up: 'M7 11v9H4v-9zM7 11l4-7c1.7 0 2.6 1.2 2.3 2.8L12.8 10H18a2 2 0 0 1 2 2.4l-1.2 6a2 2 0 0 1-2 1.6H7',
  down: 'M7 13V4H4v9zM7 13l4 7c1.7 0 2.6-1.2 2.3-2.8L12.8 14H18a2 2 0 0 0 2-2.4l-1.2-6a2 2 0 0 0-2-1.6H7',
  evals: 'M9 3h6M10 3v6l-5.3 9a2 2 0 0 0 1.7 3h11.2a2 2 0 0 0 1.7-3L14 9V3M7 15h10',
  tool: 'M8 7l-5 5 5 5M16 7l5 5-5 5',
  shield: 'M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM9 12l2 2 4-4',
  fork: 'M7 8v8M7 4a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM7 16a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM17 4a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM17 8c0 5-10 3-10 8',
  alert: `${RING}M12 8v5M12 16v.1`,
  clock: `${RING}M12 7v5l3 2`,
  done: `${RING}M8.5 12l2.5 2.5 4.5-5`,
  stop: `${RING}M9.5 9.5h5v5h-5z`,
  rewind: 'M4 5v5h5M4.5 10A8 8 0 1 1 5 16',
  chevron: 'M9 6l6 6-6 6',
  external: 'M14 4h6v6M20 4l-9 9M18 14v6H4V6h6',
  send: 'M12 19V5M6 11l6-6 6 6',
  file: 'M6 3h8l5 5v13H6zM14 3v5h5',
  attach: 'M17 8v8a5 5 0 0 1-10 0V7a3.3 3.3 0 0 1 6.6 0v9a1.6 1.6 0 0 1-3.2 0V8',
  close: 'M6 6l12 12M18 6L6 18',
  leave: 'M10 4H5v16h5M15 8l4 4-4 4M19 12H9',
  dark: 'M20 14A8 8 0 1 1 10 4a6.5 6.5 0 0 0 10 10z',
  light:
    'M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.5 1.5M19 19l-1.5-1.5M5 19l1.5-1.5M19 5l-1.5 1.5',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function IconButton({ icon, label, onClick }: { icon: IconName; label: string; onClick: () => void }) {
  return (
    <button type="button" class="plain square" aria-label={label} title={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}
