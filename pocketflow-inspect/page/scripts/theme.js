// Light and dark. The page follows the system until the user picks one.

const system = matchMedia("(prefers-color-scheme: dark)");

export function startTheme(toggle) {
  const theme = () => localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
  const other = () => (theme() === "dark" ? "light" : "dark");
  const apply = () => {
    document.documentElement.dataset.theme = theme();
    toggle.textContent = other() === "dark" ? "Dark" : "Light";
    toggle.ariaLabel = `Use the ${other()} theme`;
  };
  toggle.addEventListener("click", () => {
    localStorage.setItem("theme", other());
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}
