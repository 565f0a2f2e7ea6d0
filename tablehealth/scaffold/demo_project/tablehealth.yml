profile: shop

tables:
  - table: main.orders
    owner: finance@example.com
    tags: [finance]
    checks:
      - name: orders have an id
        reason: Every revenue report joins on it.
        type: primary_key
        column: id
      - name: orders have a customer
        reason: An order without one drops out of revenue by country.
        type: relationships
        column: customer_id
        to: main.customers
        to_column: id
      - name: statuses are known
        reason: The fulfilment dashboard hides any other status.
        type: accepted_values
        column: status
        values: [placed, shipped, returned]
      - name: orders keep coming
        reason: A quiet day means that the export stopped.
        type: row_count
        min: 100
        window: {column: ordered_at, last: 1d}
      - name: each channel sells as usual
        reason: One channel can break while the total still looks fine.
        type: monitor
        metric: volume
        time_column: ordered_at
        segment_by: channel
      - {type: range, column: amount, min: 0, max: 1000}
      - {type: not_in_future, column: ordered_at}

  - table: main.payments
    owner: finance@example.com
    tags: [finance]
    checks:
      - name: payments add up to orders
        reason: The month's close uses both totals.
        type: reconcile
        aggregate: sum(amount)
        to: main.orders
      - name: payments arrive daily
        reason: Finance matches them with the bank statement each morning.
        type: freshness
        column: ordered_at
        interval: 1d
      - name: the payments job succeeds
        reason: Nothing else loads this table.
        type: job_status
      - name: a typical payment is plausible
        reason: Catches cents loaded as euros.
        type: metric
        aggregate: avg(amount)
        min: 20
        max: 500

  - table: main.customers
    owner: growth@example.com
    checks:
      - {type: primary_key, column: id}
      - name: emails can be delivered
        reason: Receipts bounce otherwise.
        type: regex
        column: email
        pattern: '[^@\s]+@[^@\s]+\.\w+'
        match: full
        severity: warn
      - name: we ship there
        reason: Other countries have no tax rate.
        type: accepted_values
        column: country
        values: [DE, FR, NO, SE, US]

notifications:
  routes:
    - {alert: [check_failed, check_recovered], channels: [inbox], to: [owner, admins]}
