# From the project's top: docker build -f deploy/Dockerfile -t agentloop .
# With `--build-context program=DIR` it compiles nothing, and takes DIR/agentloop.
ARG RUST_IMAGE=docker.io/library/rust:1.95-bookworm
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo build --profile dist --locked && mv target/dist/agentloop / && rm -rf target

FROM scratch AS program
COPY --from=build /agentloop /

# Workers need the toolchains of your checks; add them in an image built on this one.
FROM ${BASE_IMAGE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git python3 python3-venv tini tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home agentloop \
    && install -d -o agentloop /data
COPY --from=program /agentloop /usr/local/bin/
USER 10001
ENV AGENTLOOP_ROOT=/data/root
VOLUME /data
EXPOSE 7700
ENTRYPOINT ["tini", "--", "agentloop"]
CMD ["coordinator", "--listen", "0.0.0.0:7700"]
