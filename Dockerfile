ARG BUILDER=golang:1.26

# Go cross-compiles, so a build for another architecture needs no emulator.
FROM --platform=$BUILDPLATFORM $BUILDER AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X nodecleanup.dev/node-cleanup/internal/cli.Version=$VERSION" -o /node-cleanup .

FROM scratch
ARG VERSION=dev
LABEL org.opencontainers.image.title=node-cleanup org.opencontainers.image.version=$VERSION
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /node-cleanup /node-cleanup
COPY LICENSE /LICENSE
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/node-cleanup"]
CMD ["run"]
