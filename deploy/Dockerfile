# Build from the top of this repository: docker build -f deploy/Dockerfile -t ralphloop .
# Then add your project's own toolchain in an image made FROM this one.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock README.md LICENSE ./
COPY src src
COPY benches benches
COPY schemas schemas
COPY skills skills
RUN cargo install --locked --path . --root /installed

# git 2.34 or later is needed, which Debian 12 has.
FROM node:22-bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git openssh-client procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && npm install --global @anthropic-ai/claude-code@2.1.358
COPY --from=build /installed/bin/ /usr/local/bin/
COPY deploy/entry.sh /usr/local/bin/ralphloop-entry
USER 1000:1000
ENV HOME=/home/node
WORKDIR /home/node
ENTRYPOINT ["tini", "--", "ralphloop-entry"]
