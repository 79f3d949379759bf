//! `--lookup`.

use serde_json::json;

use crate::helpers::pipe_tools::{event_with, lines, table};
use crate::helpers::scratch::Scratch;

const JOB: &str = "window --lookup hosts.csv --let 'cost=n * price' --key team --agg sum:cost log";

fn with_table(table: impl AsRef<[u8]>) -> Scratch {
    let hosts = [r#""a""#, "7", r#""7""#, r#""other""#];
    let dir = Scratch::with(
        "log",
        lines(hosts.map(|host| event_with(0, &format!(r#""host":{host},"n":2"#)))),
    );
    dir.write("hosts.csv", table);
    dir
}

#[test]
fn a_table_as_people_save_it_gives_the_rows_of_a_clean_one() {
    let utf16 = "\u{feff}host\tteam\tprice\na\twéb\t0.5\n7\tdb\t1200\n".encode_utf16();
    let utf16: Vec<_> = utf16.flat_map(u16::to_le_bytes).collect();
    for table in [
        "host,team,price\na,wéb,0.5\n7,db,1200\n".as_bytes(),
        "\u{feff}Hosts, by team;;\r\n\r\nhost;Team;Price\r\na;wéb;0,5\r\n;;\r\n7;db;1.200\r\n"
            .as_bytes(),
        "host, team, price, note\r a ,\"wéb\",$0.50,\"a, b\"\r7,db,\"$1,200\"\r,,$9\r".as_bytes(),
        "# hosts, by team\nHost,Team,Price,\na,wéb,0.5,x;y\n7,db,1200,\"1,2\"\n".as_bytes(),
        &utf16,
    ] {
        let run = with_table(table).run(JOB).exits(0);
        let expected = [
            json!({"team": null, "sum_cost": null}),
            json!({"team": "db", "sum_cost": 4800}),
            json!({"team": "wéb", "sum_cost": 1.0}),
        ];
        assert_eq!((run.json(), &*run.stderr), (expected.into(), ""));
    }
}

#[test]
fn a_fault_of_the_table_names_its_file_and_line() {
    for [text, message] in table(
        r#"host,team,price/a,x,1/b,y,2/a,z,3 | hosts.csv:4: `host` is a in line 2 too
           host,team,price/a,x,1/b,y,2,3     | hosts.csv:3: the row has more cells
           host,team,price/a,"x,1/b,y,2      | hosts.csv:2: a quote
           host,team,price/b,y,2/a,x,2 kg    | `price` in hosts.csv:3 is 2 kg
           host;team;price/a;x;1.234         | --decimal-point or --decimal-comma
           name,team,price/a,x,1             | `name`, which hosts.csv looks up
           host/a                            | hosts.csv: --lookup needs a table
           {"host":"a"}                      | hosts.csv: it is JSON"#,
    ) {
        let run = with_table(text.replace('/', "\n")).run(JOB);
        assert_eq!(run.exits(1).says(message).stdout, "");
    }
    with_table(b"host,team,price\na,w\xe9b,1\n")
        .run(JOB)
        .exits(1)
        .says("hosts.csv:2: it is not UTF-8");
}

#[test]
fn a_table_may_look_up_a_computed_field_or_the_column_of_another() {
    let dir = with_table("name,team\nxa,web\n");
    dir.write("floors.csv", "team,floor\nweb,3\n");
    let job = r#"window --lookup floors.csv --lookup hosts.csv --let 'name=concat("x", host)' --key floor log"#;
    assert_eq!(
        dir.run(job).exits(0).json(),
        [
            json!({"floor": null, "count": 3}),
            json!({"floor": 3, "count": 1})
        ]
    );
}

#[test]
fn a_table_is_no_output_and_may_change_between_the_runs_of_a_state() {
    let dir = with_table("host,team,price\na,web,1\n");
    dir.run(&format!("{JOB} -o hosts.csv"))
        .exits(2)
        .says("--lookup");
    dir.run(&format!("{JOB} --state s")).exits(0);
    dir.append("hosts.csv", "new,web,10\n");
    dir.append("log", event_with(1, r#""host":"new","n":2"#));
    dir.run(&format!(
        "{} --state s",
        JOB.replace("--lookup hosts.csv", "")
    ))
    .exits(1)
    .says("--lookup");
    assert_eq!(
        dir.run(&format!("{JOB} --state s --flush")).json()[1],
        json!({"team": "web", "sum_cost": 22})
    );
}

#[test]
fn a_value_finds_its_row_however_a_key_may_be_spelled() {
    let dir = Scratch::with(
        "t.csv",
        "k,name,w,racks\nTrue,yes,1.500,\"1,2\"\n2,two\ncafe\u{301}\u{a0},café\n007,bond\n",
    );
    let values = [
        "true",
        "\"TRUE\"",
        "2.0",
        "\"2\"",
        "\"café\"",
        "\"007\"",
        "7",
    ];
    dir.write(
        "log",
        lines(values.map(|it| event_with(0, &format!("\"k\":{it}")))),
    );
    let rows = dir
        .run("window --lookup t.csv --agg sequence:name,sum:w log")
        .exits(0)
        .json();
    assert_eq!(
        rows,
        [json!({"sequence_name": ["yes", "yes", "two", "two", "café", "bond"], "sum_w": 3.0})]
    );
    dir.run("window --lookup t.csv --key names log")
        .exits(1)
        .says("the nearest is `name`");
}

#[test]
fn the_encoding_of_the_inputs_does_not_garble_a_table_in_utf_8() {
    for table in [
        "city,land\nKöln,DE\n".as_bytes(),
        b"city,land\nK\xf6ln,DE\n",
    ] {
        let dir = Scratch::with("t.csv", table);
        dir.write("log", b"time,city\n2024-05-06,K\xf6ln\n");
        let run = dir.run("window --lookup t.csv --key land --encoding latin1 log");
        assert_eq!(run.exits(0).json()[0]["land"], "DE");
    }
}
