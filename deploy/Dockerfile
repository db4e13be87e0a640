# Build from the top of the repository: docker build -f deploy/Dockerfile -t muster .
# BUILDER needs Go 1.26. BASE needs a shell; agents can run whatever programs it holds.
ARG BUILDER=golang:1.26
ARG BASE=debian:stable-slim

FROM ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /muster ./cmd/muster

FROM ${BASE}
COPY --from=build /muster /usr/local/bin/muster
# A new volume takes its owner from this folder.
RUN mkdir /data && chown 65532:65532 /data
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["muster"]
