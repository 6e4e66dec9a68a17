# A starting point for params_file:=. The values are the defaults; docs/node.md has the rest.
/**/weather_restore:
  ros__parameters:
    weather: auto
    tier: fast
    strength: 1.0
    sensitivity: 0.5
    backend: auto
    threads: 2
    transport: auto
    max_rate_hz: 0.0
    max_latency_ms: 100.0
    # Set this to false for flight, after `weather-restore compile --size WxH`.
    build_engines: true
