use std::net::{SocketAddr, TcpListener, UdpSocket};

use axum::{Router, extract::Request, http::StatusCode};

use super::*;

/// Serves the files of a folder, and notes each request with its `Authorization`.
pub(crate) struct Site {
    pub(crate) address: SocketAddr,
    pub(crate) requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    pub(crate) async fn start(ip: &str, folder: &Path) -> Self {
        let listener = tokio::net::TcpListener::bind((ip, 0)).await.unwrap();
        let site = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = site.requests.clone();
        let folder = folder.to_owned();
        let answer = async move |request: Request| {
            let login = request.headers().get("authorization").map_or("", |value| value.to_str().unwrap());
            requests.lock().push(format!("{} {login}", request.uri().path()));
            fs::read(folder.join(&request.uri().path()[1..])).map_err(|_| StatusCode::NOT_FOUND)
        };
        tokio::spawn(async { axum::serve(listener, Router::new().fallback(answer)).await });
        site
    }
}

#[tokio::test]
async fn a_loopback_server_is_reached_only_once_something_lists_it() {
    for mut bench in Bench::each_sandbox().await.into_iter().map(Bench::with_full_shell) {
        put(&bench.home.join("site/page"), "hello");
        // Programs take the proxy to the second address, and none to the first.
        for ip in ["127.0.0.1", "127.0.0.3"] {
            let site = Site::start(ip, &bench.home.join("site")).await;
            let address = site.address.to_string();
            let get = json!({"command": format!("curl -fsS http://{address}/page")});
            (bench.settings.allow_private, bench.agent().exec.hosts) = (Vec::new(), None);
            has(&bench.fails("exec", get.clone()).await, &format!("adding \"{address}\" to network.allowPrivate"));
            has(&bench.fails("exec", json!({"command": format!("git ls-remote http://{address}/a")})).await, &address);
            has(&bench.fails("exec", json!({"command": format!("curl -fsS --noproxy '*' {address}")})).await, &address);
            assert!(site.requests.lock().is_empty());

            bench.settings.allow_private.push(address.clone());
            assert_eq!(bench.ok("exec", get.clone()).await, "hello");
            bench.agent().exec.hosts = Some(vec!["example.org".into()]);
            has(&bench.fails("exec", get.clone()).await, &format!("{address} is not among the hosts"));
            (bench.settings.allow_private, bench.agent().exec.hosts) = (Vec::new(), Some(vec![address]));
            assert_eq!(bench.ok("exec", get).await, "hello");
            assert_eq!(site.requests.lock().len(), 2);
        }
    }
}

#[tokio::test]
async fn no_other_call_leads_past_the_guard() {
    for bench in Bench::each_sandbox().await.into_iter().map(Bench::with_full_shell) {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        let [tcp_port, udp_port] = [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port());
        let script = format!(
            "from socket import *\n\
             for attempt in [\n\
                 lambda: socket().sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', {tcp_port})),\n\
                 lambda: socket().sendmsg([b'x'], [], MSG_FASTOPEN, ('127.0.0.1', {tcp_port})),\n\
                 lambda: socket().connect(('0.0.0.0', {tcp_port})),\n\
                 lambda: socket(AF_INET6).connect(('::ffff:127.0.0.1', {tcp_port})),\n\
                 lambda: socket(AF_INET, SOCK_STREAM, 262).connect(('127.0.0.1', {tcp_port})),\n\
                 lambda: socket(AF_INET, SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp_port})),\n\
             ]:\n    try: attempt()\n    except OSError: pass\n    print(end='.')\n"
        );
        bench.put("try.py", script);
        assert!(bench.ok("exec", json!({"command": "python3 try.py"})).await.starts_with("......"));
        tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
        assert!(tcp.accept().is_err() && udp.recv(&mut [0]).is_err());
    }
}

#[tokio::test]
async fn a_command_reaches_its_own_server() {
    for bench in Bench::each_sandbox().await.into_iter().map(Bench::with_full_shell) {
        bench.put("page", "own");
        let line = "python3 -m http.server 0 > log 2>&1 & until port=$(grep -oP 'port \\K\\d+' log 2>&-); do sleep 0.05; done; \
                    curl -fsS localhost:$port/page";
        assert_eq!(bench.ok("exec", json!({"command": line})).await, "own");
    }
}

#[tokio::test]
async fn git_pip_and_go_fetch_through_the_guard() {
    for mut bench in Bench::each_sandbox().await.into_iter().map(Bench::with_full_shell) {
        let make = r#"set -e; mkdir -p site/example.org/m/@v 'example.org/m@v1.0.0' w/w-1.dist-info
            git init -q origin; git -C origin commit -q --allow-empty -m first
            git clone -q --bare origin site/a.git; git -C site/a.git update-server-info
            echo 'module example.org/m' | tee example.org/m@v1.0.0/go.mod > site/example.org/m/@v/v1.0.0.mod
            echo '{"Version": "v1.0.0"}' > site/example.org/m/@v/v1.0.0.info
            python3 -c "import zipfile as z; z.ZipFile('site/example.org/m/@v/v1.0.0.zip', 'w').write('example.org/m@v1.0.0/go.mod')"
            cd w; echo 'print("installed")' > w.py; touch w-1.dist-info/RECORD
            printf 'Metadata-Version: 2.1\nName: w\nVersion: 1\n' > w-1.dist-info/METADATA
            printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > w-1.dist-info/WHEEL
            python3 -m zipfile -c ../site/w-1-py3-none-any.whl *"#;
        bench.ok("exec", json!({"command": make})).await;
        let site = Site::start("127.0.0.3", &bench.path("site")).await.address;
        bench.agent().exec.hosts = Some(vec![site.to_string()]);
        for (line, output) in [
            (format!("git clone -q http://{site}/a.git && git -C a log --format=%s"), "first"),
            (
                format!(
                    "python3 -m pip install -q --no-index -t lib http://{site}/w-1-py3-none-any.whl && python3 lib/w.py"
                ),
                "installed",
            ),
            (
                format!(
                    "GOPROXY=http://{site} GOSUMDB=off GOFLAGS=-modcacherw go mod download -json example.org/m@v1.0.0"
                ),
                "\"Sum\"",
            ),
        ] {
            has(&bench.ok("exec", json!({"command": line})).await, output);
        }
        let over_ssh = bench.fails("exec", json!({"command": format!("git clone ssh://git@{site}/a.git b")})).await;
        has(&over_ssh, "Use an https:// URL");
    }
}
