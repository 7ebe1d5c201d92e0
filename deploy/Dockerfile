# From the repository's root:
#
#     docker build -f deploy/Dockerfile -t semel .
#     docker run --rm -v semel:/data semel init
#     docker run -d -v semel:/data -p 127.0.0.1:4747:4747 semel
#
# Set another port or a certificate with variables, such as -e SEMEL_LISTEN=0.0.0.0:8443 and
# -e SEMEL_TLS_CERT=/data/cert.pem. The health check reads those, and cannot see flags.

FROM rust:1-bookworm AS build
WORKDIR /semel
COPY .cargo .cargo
COPY Cargo.toml Cargo.lock schema.sql ./
COPY src src
RUN cargo build-static && mkdir -p /image/data /image/tmp

FROM scratch
COPY --from=build --chown=65534:65534 /image /
COPY --from=build /semel/target/release/semel /semel
USER 65534:65534
ENV SEMEL_DB=/data/semel.db SEMEL_LISTEN=0.0.0.0:4747
VOLUME /data
EXPOSE 4747
HEALTHCHECK CMD ["/semel", "probe"]
ENTRYPOINT ["/semel"]
CMD ["serve"]
