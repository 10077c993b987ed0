//! The two things that a confined stand-in cannot do with a shell alone: serve HTTP, and post to it.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process,
};

fn main() -> io::Result<()> {
    let arguments: Vec<String> = env::args().collect();
    match &arguments[1..] {
        [url, header, body] => post(url, header, body),
        _ => serve(),
    }
}

/// Prints the whole response.
fn post(url: &str, header: &str, body: &str) -> io::Result<()> {
    let rest = url.trim_start_matches("http://");
    let (host, path) = rest.split_at(rest.find('/').unwrap());
    let mut stream = TcpStream::connect(host)?;
    let length = body.len();
    write!(
        stream,
        "POST {path} HTTP/1.1\r\nhost: {host}\r\n{header}\r\ncontent-length: {length}\r\n\r\n{body}"
    )?;
    io::copy(&mut stream, &mut io::stdout()).map(drop)
}

fn serve() -> io::Result<()> {
    let listener = TcpListener::bind(format!("127.0.0.1:{}", env::var("TRIALRUN_PORT").unwrap()))?;
    let (mut count, mut asked_if_ready) = (0, 0);
    for stream in listener.incoming() {
        let mut stream = stream?;
        let mut reader = BufReader::new(&stream);
        let head: Vec<_> = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
            continue;
        };
        let length = head
            .iter()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let body = io::read_to_string(reader.take(length.unwrap_or(0)))?;
        let (status, answer) = match path {
            "/ready" => {
                asked_if_ready += 1;
                (if asked_if_ready < 3 { 503 } else { 200 }, String::new())
            }
            "/asked" => (200, asked_if_ready.to_string()),
            "/count" => {
                count += 1;
                // More than a pipe holds, in case nobody reads the log.
                println!("{}", "log ".repeat(30_000));
                (200, count.to_string())
            }
            "/save" => (201, fs::write("saved.json", body).map(|()| String::new())?),
            "/broken" => (500, "oops".into()),
            "/flood" => (200, "x".repeat(5000)),
            "/die" => process::exit(3),
            "/drop" => continue,
            "/hang" => loop {
                std::thread::park();
            },
            _ => (404, String::new()),
        };
        write!(
            stream,
            "HTTP/1.1 {status} X\r\nX-Served-By: stand-in\r\ncontent-length: {}\r\n\r\n{answer}",
            answer.len()
        )?;
    }
    Ok(())
}
