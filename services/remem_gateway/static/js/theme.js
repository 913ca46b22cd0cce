// Light or dark: the system's choice, until the user makes one.

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;
const colours = new Map();

/** Of series that have no meaning of their own, in order. */
const SERIES = ["accent", "orange", "teal", "violet", "pink", "olive", "brown", "soft", "warn", "up", "down"];
export const seriesColour = (index) => SERIES[index % SERIES.length];

/** For any `count` of series: round the wheel from blue, every other one paler. Yellows and greens are darker, to show on either theme. */
export function wheelColour(index, count, opacity = 1) {
  const hue = Math.round(216 + (360 * index) / count) % 360;
  return `hsla(${hue},${index % 2 ? 38 : 80}%,${hue > 36 && hue < 198 ? 40 : 62}%,${opacity})`;
}

/** One of the style sheet's colours as it now shows, for a chart. */
export function colour(name, opacity = 1) {
  if (!colours.has(name)) {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.style.color = `var(--${name})`;
    colours.set(name, getComputedStyle(probe).color.match(/\d+/g).join());
    probe.remove();
  }
  return `rgba(${colours.get(name)},${opacity})`;
}

export const isDark = () => (localStorage.theme ? localStorage.theme === "dark" : systemIsDark.matches);

export function applyTheme() {
  if (localStorage.theme) root.dataset.theme = localStorage.theme;
}

export function watchTheme(onChange) {
  const changed = () => { colours.clear(); onChange(); };
  applyTheme();
  systemIsDark.addEventListener("change", changed);
  document.querySelector("#theme").addEventListener("click", () => {
    localStorage.theme = isDark() ? "light" : "dark";
    applyTheme();
    changed();
  });
}
