http:
  routers:
    gpulane:
      entryPoints: [gpulane]
      # Health's Watch stays out: it would report one daemon's draining as the proxy's.
      rule: >-
        PathPrefix(`/gpulane.v1.`) || PathPrefix(`/grpc.reflection.`) ||
        Path(`/grpc.health.v1.Health/Check`)
      service: gpulane
      tls: {}

  services:
    gpulane:
      loadBalancer:
        # Callers' tokens pass through, and each daemon checks them.
        servers:
          - url: https://gpu1.example.org:7450
          - url: https://gpu2.example.org:7450
          - url: https://gpu3.example.org:7450
        serversTransport: gpulane
        # Each daemon needs --health-listen=0.0.0.0:7452.
        healthCheck:
          mode: grpc
          scheme: h2c
          port: 7452
          interval: 1s
          timeout: 1s

  serversTransports:
    gpulane:
      rootCAs: [/etc/traefik/ca.pem]
      forwardingTimeouts:
        dialTimeout: 2s
        # A host that loses power closes no connection.
        readIdleTimeout: 30s
        pingTimeout: 60s

tls:
  stores:
    default:
      defaultCertificate:
        certFile: /etc/traefik/server.pem
        keyFile: /etc/traefik/server.key
