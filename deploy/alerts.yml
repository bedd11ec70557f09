# Prometheus rules for Payonce. Each alert has an entry under its name in docs/runbook.md.
# Every web process reports the whole installation, so the rules take the maximum over instances and never the sum.
# The thresholds suit the default settings.
groups:
  - name: payonce
    rules:
      - alert: PayonceDown
        expr: absent(payonce_unknown_payments)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No web process gives metrics. Intake or the database may be down.

      - alert: PayonceQueueStalled
        expr: max by (queue) (payonce_outbox_oldest_urgent_seconds{queue!="webhooks"}) > 120
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Work in the {{ $labels.queue }} queue has waited {{ $value | humanizeDuration }}."

      - alert: PayonceSweepStopped
        expr: >-
          max(payonce_job_age_seconds{name="sweep"}) > 600
          or (absent(payonce_job_age_seconds{name="sweep"}) and on () payonce_unknown_payments)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The sweep is not running, so nothing stuck is asked about or becomes a case.

      - alert: PayonceAuditFailed
        expr: max(payonce_open_cases{kind="broken_invariant"}) > 0
        labels: {severity: page}
        annotations:
          summary: The audit found the books inconsistent.

      - alert: PayonceProviderFailing
        expr: >-
          sum(max by (outcome) (payonce_recent_attempts{outcome=~"not_sent|unknown|unexpected"}))
          > 0.2 * sum(max by (outcome) (payonce_recent_attempts)) + 5
        for: 5m
        labels: {severity: page}
        annotations:
          summary: More than a fifth of the calls to providers get no usable answer.

      - alert: PayonceProviderPaused
        expr: max by (provider) (payonce_provider_paused) == 1
        for: 15m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.provider }} is paused, and its payments wait."

      - alert: PayonceUnknownPayments
        expr: max(payonce_oldest_unknown_payment_seconds) > 900
        labels: {severity: ticket}
        annotations:
          summary: "A payment's outcome has been unknown for {{ $value | humanizeDuration }}."

      - alert: PayonceRowsParked
        expr: max by (queue) (payonce_outbox_parked) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} rows of the {{ $labels.queue }} queue keep crashing their worker."

      - alert: PayonceCasesWaiting
        expr: max by (kind) (payonce_open_cases) > 0
        for: 4h
        labels: {severity: ticket}
        annotations:
          summary: "Cases of kind {{ $labels.kind }} have been open for four hours."

      - alert: PayonceJobLate
        expr: >-
          max by (name) (payonce_job_age_seconds{name!="audit_full"}) > 3 * 3600
          or max by (name) (payonce_job_age_seconds{name="audit_full"}) > 27 * 3600
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "The job {{ $labels.name }} last finished {{ $value | humanizeDuration }} ago."

      - alert: PayonceSealingBehind
        expr: max(payonce_unsealed_journals) > 10000
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} journals are unsealed, which slows every balance read."

      - alert: PayonceUnmatchedLines
        expr: sum(max by (day) (payonce_unmatched_lines)) > 0
        for: 1d
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} settlement lines match nothing in the ledger."

      - alert: PayonceDeliveriesFailing
        expr: max(payonce_oldest_pending_delivery_seconds) > 3600
        labels: {severity: ticket}
        annotations:
          summary: "A webhook to a merchant has been undelivered for {{ $value | humanizeDuration }}."
