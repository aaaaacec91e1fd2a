# A household with two agents, three bots and most of what the file can say.
timezone: Asia/Yekaterinburg
language: ru
owners: [pavel]
addressbook:
  pavel: {addresses: ["telegram:501", "vk:601", "cli:local"]}
  Бабушка: ["telegram/kitchen:502"] # a list stands for `addresses`

models:
  providers:
    Box:
      baseUrl: http://127.0.0.1:9000/v1/
      apiKey: ${BOX_KEY}
      headers: {X-Title: home}
      timeout: 2m
      models:
        - {id: large-4.1, alias: big, input: [text, image], contextWindow: 65_536, cost: {input: 1, output: 4.5}}
        - id: tiny # for heartbeats
          alias: [small, cheap]
        - vectors

agents:
  defaults:
    model: {primary: big, fallbacks: [small, deepseek/deepseek-chat]}
    maxSteps: 25
    quota: {monthlyCost: 20}
    heartbeat: {every: 1h30m, to: pavel, suppress_ok: no, model: cheap, activeHours: {start: "09:00", end: "24:00"}}
  list:
    - id: main
    # The kitchen tablet.
    - id: Kitchen
      model: small
      space: house
      heartbeat: off
      skills: [recipes]
      sandbox: {mode: all, scope: session}
      quota: {dailyTokens: 50000}
      tools:
        allow: [read, "group:web"]
        exec: {allow: [make], timeout: 10m}
        fs: {roots: [/srv/share/recipes]}
spaces:
  house: {workspace: shared-house}
bindings:
- {agentId: kitchen, match: {channel: Telegram, accountId: kitchen}}
- agentId: main
  match: {channel: telegram, accountId: "*", peer: {kind: group, id: -100777}}
  quota: {dailyCost: 0.5}
session: {dmScope: per-channel-peer}

channels:
  telegram:
    botToken: ${MAIN_BOT} # the account `default`
    proxy_url: socks5h://127.0.0.1:9050
    allowFrom: [501]
    quota: {dailyTokens: 900000}
    accounts:
      kitchen:
        botToken: ${KITCHEN_BOT}
        api_base_url: http://127.0.0.1:8081/
        dmPolicy: allowlist
        allowFrom: [Бабушка, "tg:503"]
        groups:
          -100777:
      spare: {enabled: false, botToken: "${NEVER_SET}"}
  vk: {token: "${VK_KEY}", groupId: 42, allowFrom: [601], streaming: false}
  matrix: {dmPolicy: open}
delivery: {failoverAfter: 45s, repeatAfter: 20m}

tools:
  deny: [browser:upload]
  ask: [exec]
  approvalTimeout: 1h
  agentToAgent: {enabled: true}
  fs: {roots: [/srv/share]}
  exec:
    allow: [git, make] # no compilers here
    timeout: 2m # builds are slow
    onMiss: ask
  web:
    search: {provider: perplexity, apiKey: "${SEARCH_KEY}"}
network: {allowPrivate: [192.168.7.0/24, "printer.lan:631"]}
skills:
  entries:
    recipes: {apiKey: "${RECIPES_KEY:-demo}"}
    trello: {enabled: false}

memory: {embeddings: {model: box/vectors}}
browser: {headless: false, maxTabs: 4, idleTimeout: 5m, args: [--lang=ru]}
keepassxc: {enabled: true}
mcp:
  servers:
    clock: {command: clock-server, args: [--zone, 5], env: {MODE: quiet}}
    wiki: {url: "http://127.0.0.1:7000/sse", transport: sse, headers: {Authorization: "Bearer ${WIKI_KEY}"}, timeout: 5s}
plugins:
  uuid:
  matrix: {command: bin/matrix, args: [--quiet], tools: [message], config: {port: 8448, phone: +7900, tls: true}}
bus: {listen: "0.0.0.0:4333", advertise: "home.example:4333", tls: true, remote: [vk]}
telemetry: {endpoint: "http://127.0.0.1:4318"}
