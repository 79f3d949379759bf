//! An input's dialect is settled once. A value is then read, is junk, or stops the run.

use serde_json::json;

use crate::helpers::binary::{Live, run, run_in};
use crate::helpers::pipe_tools::table;
use crate::helpers::scratch::Scratch;

/// A table of one day, with these cells in its column `v`.
fn column(separator: &str, cells: &str) -> String {
    let row = |cell| format!("2024-05-06{separator}\"{cell}\"\n");
    format!(
        "time{separator}v\n{}",
        cells.split(" & ").map(row).collect::<String>()
    )
}

#[test]
fn amounts_are_read_as_their_first_lines_show_or_refused() {
    for [separator, cells, sum] in table(
        "
        , | 1,021 & 12.50              | 1033.5
        , | 1.234 & 0,5                | 1234.5
        , | 1.234 & 1,250 & 0,5        | 1235.75
        , | 1.234 & 1                  | 2.234
        , | 1,021 & 1,234,567          | 1235588
        ; | 1,250 & 1                  | 2.25
        ; | 1.250 & 1.234,5            | 2484.5
        ; | 1 021,5 € & -0,5 €         | 1021
        , | R$ 5 & R$ -2               | 3
        , | USD 1.5 & 2 & 3 USD        | 6.5
        , | 0:00:30 & 1m30s & 0        | 120
        , | 0,5 & 12.50 & 1.234        | --decimal-comma
        , | 1.234 & 1,021              | 1022.234
        , | $1 & €2                    | currency
        , | 5% & 1                     | --lenient
        , | 5:30                       | --lenient
        , | 2024-05-06                 | epoch()
        ",
    ) {
        let run = run("window --agg sum:v", column(separator, cells));
        match sum.parse::<f64>() {
            Ok(sum) => assert_eq!(
                run.exits(0).json()[0]["sum_v"].as_f64(),
                Some(sum),
                "{cells}"
            ),
            Err(_) => assert_eq!(run.exits(1).says(sum).stdout, "", "{cells}"),
        }
    }
}

#[test]
fn a_text_function_sees_a_number_as_it_was_written() {
    let job = "window --let 'a=replace(v, \" kg\", \"\")' --agg sum:a";
    let rows = run(job, column(";", "1,234 & 0,5 kg & 3.000 kg"))
        .exits(0)
        .json();
    assert_eq!(rows[0]["sum_a"], 3001.734);
}

#[test]
fn only_the_first_hundred_lines_settle_a_part_however_the_bytes_arrive() {
    let late = column(",", &("1 & ".repeat(120) + "1,021 & 12.50"));
    let early = column(",", &("1 & ".repeat(90) + "1,021 & 12.50"));
    for (text, code) in [(late, 1), (early, 0)] {
        let dir = Scratch::with("log", &text);
        dir.run("window --agg sum:v log").exits(code);
        let mut slow = Live::start("window --agg sum:v");
        text.lines().for_each(|line| slow.send(line));
        slow.finish().exits(code);
    }
}

#[test]
fn a_live_pipe_goes_by_the_lines_up_to_the_event_that_needs_them() {
    let job = "window --size 1d --max-delay 0s --agg sum:v";
    assert_eq!(
        run(job, column(",", "12.50 & 1,021")).exits(0).json()[0]["sum_v"],
        1033.5
    );
    assert_eq!(
        run(job, column(",", "1,021 & 12.50"))
            .exits(1)
            .says("two meanings")
            .stdout,
        ""
    );
}

#[test]
fn a_live_run_goes_on_past_a_value_and_fails_at_its_end() {
    let (job, input) = (
        "window --size 1d --max-delay 0s --agg sum:v",
        column(",", "1 & 2 kg & 3"),
    );
    assert_eq!(
        run(job, &input).exits(1).says("stdin:3").json()[0]["sum_v"],
        4
    );
    run(&format!("{job} --lenient"), input).exits(0);
}

#[test]
fn a_stopped_run_leaves_its_state_just_before_the_cause() {
    for (cell, option, sum) in [
        ("2 kg", "--lenient", 153),
        ("1,021", "--decimal-point", 1174),
    ] {
        let dir = Scratch::with(
            "log",
            column(",", &format!("{}{cell} & 3", "1 & ".repeat(150))),
        );
        let job = "window --agg sum:v --state state --flush log";
        for _ in 0..2 {
            dir.run(job).exits(1).says("log:152").says(option);
            dir.wait_for_save(150);
        }
        assert_eq!(
            dir.run(&format!("{job} {option}")).exits(0).json()[0]["sum_v"],
            sum
        );
    }
}

#[test]
fn a_state_whose_first_run_was_refused_takes_the_option_that_settles_it() {
    for (text, options) in [
        ("time,v\n03/04/2024,1\n", "--time-format %d/%m/%Y"),
        ("2024-04-03,1\n", "--header time,v"),
    ] {
        let dir = Scratch::with("log", text);
        let job = "window --input csv --state state --flush -o out.csv log";
        dir.run(job).exits(1);
        dir.run(&format!("{job} {options}")).exits(0);
        assert_eq!(dir.read("out.csv"), "count\r\n1\r\n");
    }
}

#[test]
fn a_state_keeps_the_dialect_and_a_short_sample_may_still_settle_it() {
    let dir = Scratch::with("log", "time;v\n");
    let job = "window --size 1mo --max-delay 0s --agg sum:v --state state log";
    for rows in ["01/01/2024;1\n", "13/01/2024;0,5\n", "02/01/2024;1.234\n"] {
        dir.append("log", rows);
        assert_eq!(dir.run(job).exits(0).stdout, "");
    }
    assert_eq!(
        dir.run(&format!("{job} --flush")).json()[0]["sum_v"],
        1235.5
    );
}

#[test]
fn a_time_takes_in_the_columns_that_continue_it() {
    for [header, row] in table(
        "
        Date,Time,Half,Zone | 2024-05-06,10:00:00,a.m.,UTC
        Date,Time,Zone      | 2024-05-06,12:00,Europe/Vienna
        time,utc_offset     | 2024-05-06 07:00,-03
        time,change         | 2024-05-06 10:00,-03
        time,zone           | 2024-05-06T10:00:00Z,CET
        time,zone           | 2024-05-06 12:00,+02:00
        Date,v              | 202405061000,1
        when,v              | 5/6/2024 10:00,1 & 5/13/2024 10:00,1
        ",
    ) {
        let text = format!("{header}\n{}\n", row.replace(" & ", "\n"));
        let rows = run("window --size 1h", text).exits(0).json();
        assert_eq!(rows[0]["window_start"], "2024-05-06T10:00:00Z", "{row}");
    }
}

#[test]
fn a_date_that_cannot_be_read_stops_the_run_and_other_text_is_junk() {
    for (time, code) in [
        ("2024-02-30", 1),
        ("06/05/24", 1),
        ("6. Mai 2024", 1),
        ("Mai 6 2024", 1),
        ("0000-00-00 00:00:00", 0),
        ("0", 0),
        ("Total", 0),
        ("Exported on 2024-05-06", 0),
    ] {
        let text = format!("time;v\n2024-05-06;1\n{time};2\n");
        run("window", &text).exits(code);
        run("window --where v=1", &text).exits(0);
    }
    let text = "05/06/2024 10:00 up\n13/06/2024 10:00 up\n1.2.3 is the version\n";
    run("window --time-format '%m/%d/%Y %H:%M'", text)
        .exits(1)
        .says("stdin:2");
    run("window", text).exits(0);
}

#[test]
fn hourly_rows_of_several_meters_get_both_passes_in_either_direction() {
    let hours = ["01", "01", "02", "02", "02", "02", "03", "03"];
    let rows: Vec<_> = hours
        .iter()
        .zip(1..)
        .map(|(hour, v)| format!("2024-10-27 {hour}:00,{v}\n"))
        .collect();
    for rows in [rows.concat(), rows.iter().rev().cloned().collect()] {
        let job = "window --size 1h --tz Europe/Vienna --agg first:v,last:v";
        let rows = run(job, format!("time,v\n{rows}")).exits(0).json();
        let ends: Vec<_> = rows
            .iter()
            .map(|row| [&row["first_v"], &row["last_v"]])
            .collect();
        assert_eq!(json!(ends), json!([[1, 2], [3, 4], [5, 6], [7, 8]]));
    }
}

#[test]
fn an_input_in_which_most_records_have_no_time_is_refused_in_one_line() {
    let text = "{\"ts\":1705312800}\n".to_owned() + &"{\"at\":1705312801}\n".repeat(5);
    let refused = run("window", &text).exits(1).says("--time at");
    assert_eq!(
        (refused.stdout.len(), refused.stderr.lines().count()),
        (0, 1)
    );
    run("window --lenient", text).exits(0);
}

#[test]
fn a_column_that_no_table_has_is_refused_and_one_that_some_have_is_not() {
    let dir = Scratch::with("a", "time,v\n2024-05-06,1\n");
    dir.write("b", "time,w\n2024-05-06,1\n");
    dir.run("window --agg sum:w a b").exits(0);
    for more in ["", "--lenient", "--size 1m --max-delay 0s --follow"] {
        assert_eq!(
            dir.run(&format!("window --agg sum:w {more} a"))
                .exits(1)
                .says("`w`")
                .stdout,
            ""
        );
    }
}

#[test]
fn a_misspelled_field_is_not_refused_where_it_may_yet_come() {
    let (dir, event) = (Scratch::new(), "{\"ts\":1705312800,\"status\":500}\n");
    for (more, code) in [
        ("", 1),
        ("--lenient", 0),
        ("--state s", 0),
        ("--size 1m --max-delay 0s", 0),
    ] {
        run_in(&dir, &format!("window --key stauts {more}"), event)
            .exits(code)
            .says("`status`");
    }
}

#[test]
fn after_a_comparison_a_word_is_a_field() {
    let events =
        "{\"ts\":1705312800,\"used\":5,\"limit\":4}\n{\"ts\":1705312800,\"used\":5,\"limit\":6}\n";
    assert_eq!(
        run("window --where used>limit", events).exits(0).json()[0]["count"],
        1
    );
}

#[test]
fn sort_keeps_a_stack_trace_with_its_event() {
    let [error, info] = [
        "2024-01-15 10:00:02 ERROR x\n  at Foo\n",
        "2024-01-15 10:00:01 INFO y\n",
    ];
    assert_eq!(
        run("sort", [error, info].concat()).exits(0).stdout,
        [info, error].concat()
    );
}

#[test]
fn tables_and_logs_as_people_save_them_are_right_or_refused() {
    for [options, text, outcome] in table(
        r#"
        --agg n=sum:v        | date,v & 2024-01-15,100 EUR & 2024-01-16,250 EUR         | "n":350
        --where v!=0         | date,v & 2024-01-15,$0.00 & 2024-01-16,$5.00             | "count":1
        --where v=1200       | date,v & 2024-01-15,"1,200.00" & 2024-01-16,x1           | "count":1
        --size 1h            | time=2024-01-15 12:30:00 +0200 v=1                       | T10:00:00Z","window_end
        --size 1h            | 2024-01-15 11:00:00 Europe/Vienna up                     | T10:00:00Z","window_end
        --size 1h            | Date,Duration & 2024-01-15,1:16:00                       | T00:00:00Z","window_end
        --agg n=sum:time     | date,time & 2024-01-16,120                               | "n":120
        --key shop           | date,shop & Pending,Aldi & 2024-01-16,a & 2024-01-17,a   | "a","count":2
        --size 1h            | Date,Time & 1/15/2024 0:00,10:30:00                      | --time
        --size 1h            | Date,Hour & 2024-01-15,10                                | --time
        --agg sum:in         | Date,in,out & 2024-01-15,1,9 & Date,out,in & 2024-01-17,9,1 | split the file
        --agg count          | {"ts":1705312800} & {"ts":1705312801,}                   | a comma before
        "#,
    ) {
        let run = run(
            &format!("window {options}"),
            text.replace(" & ", "\n") + "\n",
        );
        let said = if run.code == Some(0) {
            &run.stdout
        } else {
            &run.stderr
        };
        assert!(
            said.contains(outcome) && (run.code == Some(0)) == outcome.contains('"'),
            "{text}: {run:?}"
        );
    }
    let dir = Scratch::with("a", column(",", "$1"));
    dir.write("b", column(",", "€1"));
    dir.run("window --agg sum:v a b")
        .exits(1)
        .says("another input");
}
