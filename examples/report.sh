#!/bin/sh
# Posts the event that a Target's Flux would send about one of its releases, in the namespace `default`.
#
#   sh examples/report.sh berlin kro InstallSucceeded
set -eu
if [ $# -ne 3 ]; then
  echo "usage: sh report.sh TARGET UNIQUE-NAME REASON, with a reason such as InstallSucceeded or UpgradeFailed" >&2
  exit 2
fi
target=$1 name=$2 reason=$3

# Chandler matches an event with a release by the digest of its chart.
digest=$(kubectl get target "$target" --namespace default \
  -o jsonpath="{.status.releases[?(@.uniqueName=='$name')].published.digest}")
if [ -z "$digest" ]; then
  echo "the Target $target has no published release named $name; see kubectl get targetreleases" >&2
  exit 1
fi

kubectl create --raw "/apis/release.chandler.dev/v1alpha1/namespaces/default/targets/$target/report" -f - >/dev/null <<EOF
{
  "reason": "$reason",
  "message": "reported by examples/report.sh",
  "timestamp": "$(date -u +%Y-%m-%dT%H:%M:%SZ)",
  "metadata": { "oci-digest": "$digest" }
}
EOF
echo "$target reported $reason for $name"
