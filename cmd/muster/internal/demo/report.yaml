# A task runs once.
kind: Workload
name: report
type: task
run:
  command: [sh, -c, 'uname -a; echo done', demo-report]
