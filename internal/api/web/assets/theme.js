// Light or dark: the system's choice, until the reader makes another.

const key = "flowpact.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");

/** @param {HTMLElement} button */
export function offerThemes(button) {
  const system = () => (systemDark.matches ? "dark" : "light");
  const other = () => ((localStorage.getItem(key) ?? system()) === "dark" ? "light" : "dark");
  const apply = () => {
    document.documentElement.dataset.theme = localStorage.getItem(key) ?? "";
    button.textContent = other() === "dark" ? "Dark" : "Light";
    button.setAttribute("aria-label", `Use the ${other()} theme`);
  };
  button.addEventListener("click", () => {
    if (other() === system()) localStorage.removeItem(key);
    else localStorage.setItem(key, other());
    apply();
  });
  systemDark.addEventListener("change", apply);
  apply();
}
