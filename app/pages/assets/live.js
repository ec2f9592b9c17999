// Fetches this page again and swaps in the sections that changed: often while a job runs, else seldom.
async function refresh() {
  try {
    if (!document.hidden) {
      const response = await fetch(location.href, { headers: { Accept: "text/html" } });
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const section of fresh.querySelectorAll("[data-live]")) {
        const shown = document.getElementById(section.id);
        if (!shown.isEqualNode(section)) shown.replaceWith(section);
      }
    }
  } catch {
    // The server may be restarting.
  }
  schedule();
}

function schedule() {
  setTimeout(refresh, document.querySelector("[data-busy]") ? 700 : 3000);
}

schedule();
