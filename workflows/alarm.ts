import { CancellationScope, sleep } from '@temporalio/workflow';

/** One workflow timer, which is started again only when its time changes. */
export class Alarm {
  rang = false;
  #at: number | undefined;
  #timer: CancellationScope | undefined;

  set(deadline: { at: number; summary: string } | undefined): void {
    if (deadline?.at === this.#at && !this.rang) return;
    this.#timer?.cancel();
    this.#at = deadline?.at;
    this.rang = false;
    if (!deadline) return;
    this.#timer = new CancellationScope();
    this.#timer
      .run(() => sleep(deadline.at - Date.now(), { summary: deadline.summary }))
      .then(
        () => (this.rang = true),
        () => 'cancelled',
      );
  }
}
