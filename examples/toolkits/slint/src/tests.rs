mod model;
mod quitting;
mod scenario;

/// Runs the jobs that are in Slint's queue, and those that they add, a few rounds deep.
fn run_queued_jobs() {
    for _ in 0..3 {
        slint::quit_event_loop().unwrap();
        slint::run_event_loop().unwrap();
    }
}

/// A process can have only one event loop of Slint's, so there is one test.
#[test]
fn the_model_and_the_common_scenario() {
    i_slint_backend_testing::init_integration_test_with_system_time();
    model::slint_keeps_up_with_random_changes();
    model::an_edit_that_the_table_corrects_or_refuses_is_taken_back();
    quitting::an_outbox_stores_its_last_change_though_the_server_is_away();
    scenario::run();
}
