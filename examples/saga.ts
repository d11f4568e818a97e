// A flow that books a trip, and undoes its bookings if it fails or is cancelled.
import { CallError, defineConfig, flow } from 'perdure';
import { z } from 'zod';

/** Stands in for a travel agency's API. */
export const agency = {
  booked: new Set<string>(),
  async book(what: string, city: string) {
    if (what === 'hotel' && city === 'Atlantis') throw new Error('There are no rooms.');
    agency.booked.add(`${what} in ${city}`);
    return { booking: `${what} in ${city}` };
  },
  async cancel(booking: string) {
    agency.booked.delete(booking);
  },
};

export const trip = flow({
  id: 'trip',
  input: z.object({ city: z.string() }),
  async run({ city }, f) {
    const bookings: string[] = [];
    try {
      for (const what of ['flight', 'car', 'hotel']) {
        const { booking } = await f.step(`book ${what}`, () => agency.book(what, city));
        bookings.push(booking);
      }
      await f.waitFor('payment', { timeout: '3d' });
      return { bookings };
    } catch (error) {
      for (const booking of bookings.toReversed()) {
        const undo = () => f.step(`cancel ${booking}`, () => agency.cancel(booking), { idempotent: true, retries: 5 });
        // A cancel of the run may interrupt this step too. It comes only once, so the second try goes through.
        await undo().catch(undo);
      }
      throw error;
    }
  },
});

export const anyTrip = flow({
  id: 'any-trip',
  input: z.object({ cities: z.array(z.string()) }),
  agents: [trip],
  async run({ cities }, f) {
    for (const city of cities) {
      try {
        return await f.call(trip, { city });
      } catch (error) {
        if (!(error instanceof CallError)) throw error;
      }
    }
    throw new Error('No city had room.');
  },
});

export default defineConfig({ agents: [trip, anyTrip] });
