// Leads a signed-in browser from an address without its session's path, such as a notification's
// link, to the same page with it. The path is in localStorage, which unlike a cookie no server on
// another port is given.
"use strict";

{
  const { base, page = "/" } = document.body.dataset;
  const known = localStorage.getItem("base");
  if (base) {
    localStorage.setItem("base", base);
  } else if (known && document.getElementById("not-signed-in")) {
    if (location.pathname.startsWith(`${known}/`)) localStorage.removeItem("base");
    else location.replace(known + (page.startsWith("/login/") ? "/" : page) + location.hash);
  }
  document.getElementById("sign-out")?.addEventListener("submit", () => sessionStorage.clear());
}
