import { useState } from 'preact/hooks';
import { useAction } from '../hooks.ts';
import { Problem } from '../ui/page.tsx';

export function SignIn({ refusal, onKey }: { refusal: unknown; onKey: (key: string) => Promise<void> }) {
  const [key, setKey] = useState('');
  const { on, busy } = useAction();
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={on(() => onKey(key.trim()))}>
        <img src="dashboard.svg" alt="" />
        <h1>Sign in to Perdure</h1>
        <p>
          Open the link that <code>perdure dev</code> printed, or enter your key.
        </p>
        <label class="field">
          <span>API key</span>
          <input
            type="password"
            autocomplete="current-password"
            required
            autofocus
            value={key}
            onInput={({ currentTarget }) => setKey(currentTarget.value)}
          />
        </label>
        <Problem error={refusal} />
        <button class="primary" disabled={busy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
