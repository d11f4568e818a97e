let mocked = false;

/** From now on, the built-in integrations of this process make no request, need no key and label their results. */
export function useMocks(): void {
  mocked = true;
}

export const isMocked = () => mocked;

export const MOCKED = { mocked: true } as const;
