// The pages work without this. It sends no request, so an open page wakes no warehouse.

const search = document.querySelector("input[type=search]");

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const item of document.querySelectorAll("[data-search]")) {
    item.hidden = !words.every((word) => item.dataset.search.includes(word));
  }
  document.querySelector(".canvas")?.classList.toggle("searching", words.length > 0);
}

search?.addEventListener("input", filter);
search?.form.addEventListener("submit", (event) => event.preventDefault());

// Bring the chosen table into view inside the map, without moving the page.
const chosen = document.querySelector(".canvas [aria-current]");
if (chosen) {
  const canvas = chosen.closest(".canvas");
  const [inner, outer] = [chosen, canvas].map((each) => each.getBoundingClientRect());
  canvas.scrollBy(
    inner.left - outer.left - (outer.width - inner.width) / 2,
    inner.top - outer.top - (outer.height - inner.height) / 2,
  );
}
