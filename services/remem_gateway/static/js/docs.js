// The API page: Swagger UI, in the dashboard's theme.
import { isDark, watchTheme } from "./theme.js";

const followTheme = () => document.documentElement.classList.toggle("dark-mode", isDark());

watchTheme(followTheme);
followTheme();
SwaggerUIBundle({ url: "/openapi.json", dom_id: "#docs", validatorUrl: null, deepLinking: true });
