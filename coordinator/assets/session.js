// Leads a signed-in browser from an address without its session's path, such as a notification's
// link, to the same page with it. The paths are in localStorage, which unlike a cookie no server on
// another port is given. A browser has one for each sign-in link that it has followed.
"use strict";

{
  const { base, page = "/" } = document.body.dataset;

  /** All but this page's, the latest first. */
  const otherSessions = () => {
    /** @type {string[]} */
    const stored = JSON.parse(localStorage.getItem("sessions") ?? "[]");
    return stored.filter((path) => !location.pathname.startsWith(`${path}/`));
  };

  const moveIfSignedOut = () => {
    const [latest] = otherSessions();
    if (latest && document.querySelector("#not-signed-in, #signed-out:not([hidden])")) {
      location.replace(latest + (page.startsWith("/login/") ? "/" : page) + location.hash);
    }
  };

  const sessions = base ? [base, ...otherSessions()] : otherSessions();
  localStorage.setItem("sessions", JSON.stringify(sessions.slice(0, 50)));
  moveIfSignedOut();
  // Another tab has signed in.
  addEventListener("storage", moveIfSignedOut);

  document.getElementById("sign-out")?.addEventListener("submit", () => {
    for (const path of otherSessions()) {
      navigator.sendBeacon(`${path}/sign-out`, new URLSearchParams());
    }
    localStorage.removeItem("sessions");
    sessionStorage.clear();
  });
}
