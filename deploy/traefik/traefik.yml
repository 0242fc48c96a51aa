# Traefik 3 in front of several daemons: traefik --configFile=/etc/traefik/traefik.yml
global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  gpulane:
    address: 0.0.0.0:7450
    transport:
      respondingTimeouts:
        # By default a request has a minute to arrive, which would cut every longer flow. The
        # daemons have limits of their own for slow callers.
        readTimeout: 0

providers:
  file:
    # It is read again when it changes.
    filename: /etc/traefik/daemons.yml
