// Tells the sign-in form which page to come back to.
import { applyTheme } from "./theme.js";

const form = document.querySelector("form");

applyTheme();
// A page that needs a token shows this form under its own address. The gateway checks `next`.
form.addEventListener("submit", () => {
  const { pathname, search, hash } = location;
  form.elements.next.value = pathname === "/login" ? new URLSearchParams(search).get("next") ?? "/" : pathname + hash;
});
