import { route } from '../route.ts';

export const userRoutes = [
  route(
    'DELETE /users/{user}',
    { name: 'forgetUser', summary: "End a user's runs, and erase all that is theirs", responses: { 204: 'empty' } },
    ({ backend, params }) => backend.forget(params.user),
  ),
];
