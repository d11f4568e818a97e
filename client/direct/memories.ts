import { checkName } from '../../activities/runs/start.ts';
import { UserMemories } from '../../store/memories.ts';
import type { Memories } from '../backend.ts';
import type { Engine } from './engine.ts';

export function memoriesOf({ store }: Engine): Memories {
  function of(user: string): UserMemories {
    checkName('user', user);
    return new UserMemories(store.sql, user);
  }
  return {
    list: async (user) => of(user).list(),
    add: async (user, text) => (await of(user).change({ add: [text] }))[0]!,
    update: async (user, id, text) => (await of(user).change({ update: [{ id, text }] }))[0]!,
    async delete(user, id) {
      await of(user).change({ delete: [id] });
    },
    async clear(user) {
      await of(user).change({ clear: true });
    },
  };
}
