FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/chainwake --root /installed

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 chainwake && mkdir -p /project/.chainwake && chown -R chainwake /project
COPY --from=build /installed/bin/chainwake /usr/local/bin/
USER chainwake
WORKDIR /project
EXPOSE 4350
ENTRYPOINT ["chainwake"]
CMD ["run", "--host", "0.0.0.0"]
