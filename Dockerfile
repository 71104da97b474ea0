FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /ninegrid ./cmd/ninegrid && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /ninegrid /ninegrid
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
# Protected mode stays on, so clients outside the container need NINEGRID_REQUIREPASS to be set.
ENV NINEGRID_BIND="* -::*" NINEGRID_DIR=/data
VOLUME /data
EXPOSE 6379
ENTRYPOINT ["/ninegrid"]
