# From the project's top: docker build -f deploy/Dockerfile -t agentloop .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

# Workers need the toolchains of your checks; add them in an image built on this one.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git python3 python3-venv tini tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home agentloop \
    && install -d -o agentloop /data
COPY --from=build /source/target/release/agentloop /usr/local/bin/
USER 10001
ENV AGENTLOOP_ROOT=/data/root
VOLUME /data
EXPOSE 7700
ENTRYPOINT ["tini", "--", "agentloop"]
CMD ["coordinator", "--listen", "0.0.0.0:7700"]
