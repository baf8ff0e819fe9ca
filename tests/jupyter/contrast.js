// The texts under `root` whose contrast with their background is below 4.5:1, as WCAG defines it.
root => {
  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const paint = (colour, opacity) => {
    canvas.globalAlpha = opacity;
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
  };
  const luminance = () => {
    const linear = c => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(c => linear(c / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const hasText = element =>
    [...element.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim());

  const faint = [];
  for (const element of root.querySelectorAll(":not(.jp-OutputPrompt)")) {
    if (!hasText(element) || !element.checkVisibility()) continue;
    const styles = [];
    for (let at = element; at; at = at.parentElement) styles.unshift(getComputedStyle(at));
    let opacity = 1;
    paint("white", 1);
    for (const style of styles) paint(style.backgroundColor, (opacity *= style.opacity));
    const behind = luminance();
    paint(styles.at(-1).color, opacity);
    const [dark, light] = [behind, luminance()].sort((a, b) => a - b);
    const ratio = (light + 0.05) / (dark + 0.05);
    if (ratio < 4.5) faint.push(`${ratio.toFixed(2)} ${element.outerHTML.slice(0, 80)}`);
  }
  return faint;
}
