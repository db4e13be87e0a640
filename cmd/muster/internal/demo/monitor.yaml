# A global runs on each matching node. On a draining node it stops last.
kind: Workload
name: monitor
type: global
selector: rack=r1
run:
  command: [sh, -c, 'while :; do df -k .; sleep 30; done', demo-monitor]
