apiVersion: 1

providers:
  - name: llmagent
    folder: llmagent
    type: file
    options:
      path: /etc/grafana/dashboards
