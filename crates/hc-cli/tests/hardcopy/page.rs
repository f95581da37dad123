//! The page, in a real browser.

use hc_testkit::{Browser, eventually};
use serde_json::json;

use crate::serve::serve;
use crate::support::*;

const MARKUP: &str = "<img src=x onerror=document.title=1></pre><script>document.title=1</script><b>bold</b>";

#[test]
#[ignore = "needs Chromium"]
fn a_run_is_followed_cancelled_and_run_again_by_keyboard_and_markup_stays_text() {
    let project = with_job("run: printf '%s\\n' {{attrs.title}}; hold more; echo grown; hold\nif_running: restart");
    project.items(json!([{ "id": "<i>&#1", "title": "Plain" }]));
    let (_server, url) = serve(&project);
    let browser = Browser::start(&project);
    browser.open(&url);
    browser.shows("This needs the token");
    browser.open(&format!("{url}/?token=open-sesame"));
    browser.shows("running");
    let is_sound = || {
        for (width, scheme) in [(360, "dark"), (1200, "light")] {
            browser.emulate(width, 800, scheme);
            let found = "[document.querySelectorAll('main :is(img, script, b, i)').length, document.documentElement.scrollWidth, \
                         performance.getEntriesByType('resource').every(r => r.name.startsWith(location.origin))]";
            assert_eq!(browser.value(found), json!([0, width, true]));
        }
    };

    project.items(json!([{ "id": "<i>&#1", "title": MARKUP }]));
    browser.shows("restarted for a newer change");
    is_sound();
    browser.choose_by_keyboard("run-2");
    browser.click("trigger");
    browser.shows(&format!("+{MARKUP}"));
    project.write("more", "");
    browser.shows(&format!("{MARKUP}\ngrown"));
    is_sound();

    browser.choose_by_keyboard("cancel");
    browser.shows("Run again");
    assert_eq!(project.reaches(2, "cancelled")["reason"], "stopped from the page");
    browser.choose_by_keyboard("rerun");
    browser.shows("Run 3 of job");
    browser.choose_by_keyboard("node-3");
    browser.shows("fired");
    is_sound();

    browser.open(&format!("{url}/?state=cancelled"));
    assert_eq!(
        browser.value(
            "[document.querySelectorAll('tbody tr').length, document.querySelectorAll('rect.cancelled').length > 0]"
        ),
        json!([2, true])
    );
}

#[test]
#[ignore = "needs Chromium"]
fn an_update_keeps_the_elements_and_the_selection_and_says_when_it_has_stopped() {
    let project = with_job("run: echo first; hold more; echo second; hold");
    let (server, url) = serve(&project);
    let browser = Browser::start(&project);
    browser.open(&format!("{url}/runs/1?token=open-sesame"));
    browser.shows("first");
    browser.value(
        "(window.button = document.getElementById('cancel')).focus(), \
         getSelection().setBaseAndExtent(window.text = document.querySelector('.log').firstChild, 0, text, 5)",
    );
    project.write("more", "");
    browser.shows("first\nsecond");
    assert_eq!(
        browser.value("[button.isConnected, document.activeElement.id, getSelection().toString()]"),
        json!([true, "cancel", "first"])
    );
    drop(server);
    browser.shows("Updates stopped at");
}

#[test]
#[ignore = "needs Chromium"]
fn a_second_click_in_the_same_place_does_nothing_on_a_phone_or_a_desktop() {
    let project = project();
    project.config(&format!("{FILE_SOURCE}hooks:\n{}", hook(&"long_name_".repeat(9), "run: hold")));
    project.items(json!([{ "id": 1 }]));
    let (_server, url) = serve(&project);
    let browser = Browser::start(&project);
    browser.open(&format!("{url}/runs/1?token=open-sesame"));
    for (run, width) in [(1, 360), (2, 1200)] {
        browser.emulate(width, 900, "light");
        project.reaches(run, "running");
        for (button, outcome) in [("cancel", "Run again".to_owned()), ("rerun", format!("Run {} of", run + 1))] {
            let place = browser.click(button);
            browser.shows(&outcome);
            assert_eq!(browser.value(&format!("document.elementFromPoint({place}).closest('button') === null")), true);
        }
    }
    browser.emulate(360, 900, "light");
    browser.open(&url);
    let smallest = "Math.min(...[...document.querySelectorAll('button')].map(button => button.offsetHeight))";
    assert_eq!(browser.value(&format!("[document.documentElement.scrollWidth, {smallest}]")), json!([360, 44]));
}

#[test]
#[ignore = "needs Chromium"]
fn after_the_token_changes_a_button_leads_back_to_its_run() {
    let project = with_job("run: hold");
    let (_server, url) = serve(&project);
    let browser = Browser::start(&project);
    browser.open(&format!("{url}/runs/1?token=open-sesame"));
    browser.forget_cookies();
    browser.shows("the token has changed");
    browser.click("cancel");
    browser.shows("Nothing was done");
    browser.value("document.getElementById('token').value = 'open-sesame'");
    browser.click("open");
    browser.shows("Run 1 of job");
    assert_eq!(project.states(), ["running"]);
}

#[test]
#[ignore = "needs Chromium"]
fn on_a_phone_the_first_screen_has_the_answers_and_its_buttons_lead_on() {
    let project = with_job("run: test -e mended");
    project.items(json!([{ "id": 1, "title": MARKUP }]));
    let (_server, url) = serve(&project);
    let browser = Browser::start(&project);
    browser.emulate(360, 640, "light");
    browser.open(&format!("{url}/?token=open-sesame"));
    for answer in ["1 for you", "0 under way", "$0.00 today"] {
        browser.shows(answer);
    }
    let found = "[document.getElementById('act-1').getBoundingClientRect().bottom < innerHeight, \
                 document.documentElement.scrollWidth, document.querySelectorAll('main :is(img, script, b)').length]";
    assert_eq!(browser.value(found), json!([true, 360, 0]));

    let place = browser.click("pause-all");
    browser.shows("Paused: every hook");
    assert_eq!(browser.value(&format!("document.elementFromPoint({place}).disabled")), true);
    project.write("mended", "");
    browser.click("act-1");
    browser.click("rerun");
    browser.shows("the hook is paused");
    browser.open(&url);
    browser.click("release-job");
    browser.shows("Nothing needs you");
    project.reaches(2, "succeeded");
}

#[test]
#[ignore = "needs Chromium"]
fn a_long_transcript_comes_first_and_stays_put_while_it_is_read() {
    let project = with_job("run: seq 100000; hold more; seq 200000 250000; hold");
    let (_server, url) = serve(&project);
    let browser = Browser::start(&project);
    browser.emulate(360, 640, "dark");
    browser.open(&format!("{url}/?token=open-sesame"));
    project.reaches(1, "running");
    eventually("the log is written", || project.run("logs 1").stdout.ends_with("100000\n"));
    browser.open(&format!("{url}/runs/1"));
    browser.value("window.log = document.querySelector('.log')");
    let found = "[log.getBoundingClientRect().top < 640, log.scrollTop > 0, document.title.startsWith('Running')]";
    assert_eq!(browser.value(found), json!([true, true, true]));

    let reading = "[log.scrollTop, getSelection().toString(), log.textContent.slice(0, 30)]";
    browser.value("log.scrollTo(0, 500), getSelection().setBaseAndExtent(log.firstChild, 10, log.firstChild, 20)");
    let before = browser.value(reading);
    project.write("more", "");
    browser.shows("250000");
    assert_eq!(browser.value(reading), before);
    project.write("go", "");
    eventually("the tab says so", || text(&browser.value("document.title")).starts_with("Succeeded"));

    browser.value("document.querySelector('#attempt-1-start a').click()");
    eventually("its start shows", || {
        browser.value("document.querySelector('.log').textContent.slice(0, 4)") == "1\n2\n"
    });
    browser.open(&url);
    browser.choose_by_keyboard("skip");
    assert_eq!(browser.value("document.activeElement.id"), "all-runs");
}
