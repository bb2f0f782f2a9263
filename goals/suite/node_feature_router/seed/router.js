const { match } = require("./pattern");

class Router {
  routes = [];

  add(pattern, handler) {
    this.routes.push({ pattern, handler });
    return this;
  }

  handle(path) {
    const route = this.routes.find(({ pattern }) => match(pattern, path));
    return route ? route.handler() : null;
  }
}

module.exports = { Router };
