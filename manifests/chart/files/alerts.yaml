# This is a rule file of Prometheus, which also works without Helm. It expects the scrape job to be named chandler.
# A counter with labels appears at its first count, which `increase` misses, so those rules also look for a new series.
groups:
  - name: chandler
    rules:
      - alert: ChandlerAPIServiceUnavailable
        expr: max by (name) (aggregator_unavailable_apiservice{name=~".+[.]chandler[.]dev"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: kube-apiserver cannot reach Chandler, so no namespace can finish deleting.
          description: Run "kubectl describe apiservice {{ $labels.name }}". Bring Chandler back, or uninstall it.
      - alert: ChandlerDown
        expr: absent(up{job="chandler"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica of Chandler can be scraped.
          description: Look at its pods and their logs. While it is down, no namespace can finish deleting.
      - alert: ChandlerHasNoLeader
        expr: sum(leader_election_master_status{job="chandler",name="chandler"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica runs the controllers, so nothing is being reconciled.
          description: Check that the replicas can reach etcd, and that etcd is not full.
      - alert: ChandlerStorageFull
        expr: chandler_storage_full{job="chandler"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Chandler's volume is full, and takes only deletions.
          description: Enlarge the volume, or delete catalogs and objects that are no longer needed.
      - alert: ChandlerWritesFailing
        expr: >-
          increase(chandler_storage_write_duration_seconds_count{job="chandler",result="failure"}[10m]) > 0
          or (chandler_storage_write_duration_seconds_count{job="chandler",result="failure"} > 0
          unless chandler_storage_write_duration_seconds_count{job="chandler",result="failure"} offset 10m)
        labels: { severity: warning }
        annotations:
          summary: Chandler could not store a write.
          description: The volume is full, or etcd is failing. The log of {{ $labels.instance }} names the cause.
      - alert: ChandlerWritesSlow
        expr: >-
          histogram_quantile(0.9, sum by (instance, le)
          (rate(chandler_storage_write_duration_seconds_bucket{job="chandler"}[10m]))) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: One write in ten takes over half a second to become durable.
          description: Each write waits for a sync. Give Chandler, or its etcd, a faster disk.
      - alert: ChandlerNearMemoryLimit
        expr: >-
          chandler_limit_used{job="chandler",limit=~"memory|objects"} / chandler_limit{job="chandler"} > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Chandler is near its memory limit, past which it refuses work.
          description: >-
            {{ $value | humanizePercentage }} of the limit "{{ $labels.limit }}" is in use.
            Raise the container's memory limit.
      - alert: ChandlerWorkersEvicted
        expr: increase(chandler_worker_evictions_total{job="chandler"}[30m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Chandler ended a worker thread to stay within its memory limit.
          description: Look for objects that report MemoryLimitExceeded, and raise the container's memory limit.
      - alert: ChandlerNamespaceNearQuota
        expr: max by (namespace) (chandler_namespace_quota_used_ratio{job="chandler"}) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A namespace is near its quota, past which its writes get 403.
          description: >-
            The namespace {{ $labels.namespace }} uses {{ $value | humanizePercentage }} of its quota.
            Delete what it no longer needs, or raise --namespace-quota.
      - alert: ChandlerRefusingRequests
        expr: >-
          increase(chandler_limit_refusals_total{job="chandler"}[10m]) > 0
          or (chandler_limit_refusals_total{job="chandler"} > 0
          unless chandler_limit_refusals_total{job="chandler"} offset 10m)
        labels: { severity: warning }
        annotations:
          summary: Chandler refused requests at one of its limits.
          description: Requests were refused at the limit "{{ $labels.limit }}". Slow the client down, or raise the limit.
      - alert: ChandlerObjectsStalled
        expr: max by (resource) (chandler_objects_not_ready{job="chandler",state="stalled"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Some objects cannot go on until a person acts.
          description: Run "kubectl describe {{ $labels.resource }} --all-namespaces", and read the condition Stalled.
      - alert: ChandlerSourceFailing
        expr: >-
          sum by (kind, operation)
          (increase(chandler_source_duration_seconds_count{job="chandler",result="failure"}[30m])) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: A registry, repository or folder has been failing for over half an hour.
          description: >-
            The {{ $labels.operation }} of a {{ $labels.kind }} keeps failing, and its Ready condition says why.
            What was last loaded or pushed stays in use.
      - alert: ChandlerCertificateExpiring
        expr: chandler_certificate_expiration_timestamp_seconds{job="chandler"} - time() < 7 * 86400
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: One of Chandler's certificates expires within a week.
          description: >-
            The {{ $labels.certificate }} certificate has not been renewed. Read Chandler's log.
            A CA that you put into the Secret chandler-ca is yours to renew.
      - alert: ChandlerLogLinesDropped
        expr: increase(chandler_log_lines_dropped_total{job="chandler"}[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Chandler dropped log lines, which may include audit lines.
          description: Nothing is reading the standard error of {{ $labels.instance }} fast enough. Check its node.
