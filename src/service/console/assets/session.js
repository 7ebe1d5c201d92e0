// Who is signed in. The key lives as long as the tab, and is in no URL that a server sees.

const ROLES = ["viewer", "approver", "owner"];

export const apiKey = {
  get: () => sessionStorage.getItem("semel-key"),
  set: (key) => sessionStorage.setItem("semel-key", key),
  forget: () => sessionStorage.removeItem("semel-key"),
};

/** `organization` is the latest answer to `GET /api/v1/organization`. */
export const session = { organization: undefined };

/** Whether the key may do what `role` may. The server enforces it, and this only hides controls. */
export function may(role) {
  return ROLES.indexOf(session.organization.caller.role) >= ROLES.indexOf(role);
}
