# podman build -t pinmirror --build-arg VERSION="$(git describe --tags --always)" .
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /image/usr/bin/ ./cmd/pinmirror \
 && install -D -m 0644 LICENSE /image/licenses/LICENSE \
 && install -d -m 0775 /image/work

# OpenShift runs an image as an arbitrary user in group 0, so /work belongs to that group.
# The root may be read-only, so a catalog's layers are kept in /work too while they are read.
# Remote bases and Git sources are fetched with git.
FROM docker.io/library/alpine:3
RUN apk add --no-cache ca-certificates git openssh-client
COPY --from=build /image/ /
USER 65532:0
WORKDIR /work
ENV TMPDIR=/work
ENTRYPOINT ["/usr/bin/pinmirror"]
