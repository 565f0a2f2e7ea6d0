profile: shop
timezone: Europe/Berlin
admins: [{email: admin@example.com}]
tables:
  - table: orders
    owner: finance@example.com
    checks:
      - {name: positive, reason: "It's \\ é", type: range, column: amount, min: 0, samples: 1}
      - {name: guarded, type: primary_key, column: id}
      - {name: noisy, type: row_count, max: 1}
      - {name: broken, type: not_null, column: absent}
      - {name: fresh, type: freshness, interval: 1d}
      - {name: synced, type: sync_freshness, column: ordered_at, max_lag: 2d}
      - {name: volume, type: monitor, metric: volume, interval: 1d, segment_by: kind, min: 1}
      - {type: accepted_values, column: kind, values: [a, b], tolerate: 1%}
  - table: archive
    checks:
      - {type: freshness, interval: 7d}
schedules:
  - name: nightly
    checks: [{type: schedule_status}, {type: schedule_duration, max: 45m}]
notifications:
  targets: [dev]
  channels:
    hook: {type: webhook, url: "{{ env_var('HOOK') }}"}
  routes:
    - {alert: check_failed, channels: [hook, inbox], to: admins}
