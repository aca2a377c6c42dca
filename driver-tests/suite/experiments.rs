//! `paa tune` and `paa eval`.

use crate::support::{Run, Sandbox};
use serde_json::{Value, json};

/// Whether two fields meet shows only in where their pointers come from, not in their own instructions.
fn with_dataset() -> Sandbox {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    for program in 0..30 {
        let mut pointer = || random.choice(["a->x", "a->y", "b->x", "b->y"]).unwrap();
        let body: String =
            (0..5).map(|line| format!("{} = {} + {};", pointer(), pointer(), program * 9 + line)).collect();
        let text = format!(
            "struct s {{ int x, y; }} p, q; void f(struct s *a, struct s *b) {{ {body} }} int main(void) {{ f(&p, &q); }}"
        );
        sandbox.write(format!("all/{program}.c"), text);
    }
    sandbox.sh("paa dataset build all -o data --ignore-function main").succeed();
    sandbox
}

fn tune(sandbox: &Sandbox, grid: &str) -> Value {
    sandbox.write("grid.yaml", format!("batch_size: 4\nwidth: 16\nembedding_width: 16\n{grid}"));
    sandbox.sh("paa tune data --grid grid.yaml -o runs --json").json()
}

#[test]
fn a_graph_network_learns_what_an_mlp_cannot() {
    let sandbox = with_dataset();
    let switches =
        ["value_nodes", "node_details", "operand_positions", "reverse_edges", "compare_readout", "anneal"];
    let switches = switches.map(|switch| format!("{switch}: true\n")).concat();
    tune(
        &sandbox,
        &format!("{switches}epochs: 50\nembedding_dropout: 0\nreadout_dropout: 0\npropagation: [ggnn, mlp]"),
    );
    let scored = sandbox.sh("paa eval data --runs runs --plots plots --json").json();
    let [ggnn, mlp] = [0, 1].map(|rank| &scored["models"][rank]);
    assert_eq!((&ggnn["model"], &mlp["model"]), (&json!("probabilistic ggnn"), &json!("probabilistic mlp")));
    let f1 = |scores: &Value| scores["macro"]["f1"].as_f64().unwrap();
    assert!(f1(ggnn) > 0.95 && f1(mlp) < 0.9, "{} {}", f1(ggnn), f1(mlp));
    assert!(ggnn["probabilities"]["brier"].as_f64().unwrap() < 0.03);
    let baselines: Vec<_> =
        ggnn["baselines"].as_array().unwrap().iter().map(|own| own["name"].as_str().unwrap()).collect();
    assert_eq!(baselines[..3], ["uniform", "label_distribution", "majority"]);
    for (plot, word) in
        [("learning", "validation"), ("labels", "class"), ("calibration", "measured probability")]
    {
        assert!(String::from_utf8(sandbox.read(&format!("plots/1-{plot}.svg"))).unwrap().contains(word));
    }
}

#[test]
fn pointee_types_tell_apart_pointers_that_look_the_same() {
    let sandbox = Sandbox::new();
    for program in 0..30 {
        let body: String = (0..4)
            .map(|line| {
                format!("*{} = {};", ["whole", "real"][(program + 8) >> line & 1], program * 9 + line)
            })
            .collect();
        let text = format!(
            "int i; float x; void f(int *whole, float *real) {{ {body} }} int main(void) {{ f(&i, &x); }}"
        );
        sandbox.write(format!("all/{program}.c"), text);
    }
    sandbox.sh("paa dataset build all -o data --ignore-function main").succeed();
    tune(
        &sandbox,
        "epochs: 60\nembedding_dropout: 0\nreadout_dropout: 0\nbatch_norm: false\ncompare_readout: true\n\
         propagation: mlp\nlayers: 1\npointee_types: [true, false]",
    );
    let scored = sandbox.sh("paa eval data --runs runs --whole --json").json();
    let [with, without] = [0, 1].map(|rank| &scored["models"][rank]);
    assert_eq!(with["model"], "probabilistic mlp pointee_types=true");
    assert!(with["accuracy"] == 1.0 && without["accuracy"].as_f64().unwrap() < 0.95, "{scored}");
}

#[test]
fn a_search_resumes_keeps_each_best_epoch_and_refuses_what_does_not_fit() {
    use paa_cc::{format::Document, research::experiment::run::Run as Stored};
    let sandbox = with_dataset();
    let grid =
        "epochs: 4\nlayers: 2\ntask: conventional\npropagation: [ggnn, gat, mlp]\ndropout: 0.1\nseed: ";
    assert_eq!(tune(&sandbox, &format!("{grid}1"))["trained"], 3);
    let wider = tune(&sandbox, &format!("{grid}[1, 2, 3]"));
    assert_eq!(
        (&wider["trained"], &wider["finished_before"], &wider["results"][0]["seeds"]),
        (&json!(6), &json!(3), &json!(3))
    );
    for model in
        sandbox.sh("paa eval data --runs runs --part validation --json").json()["models"].as_array().unwrap()
    {
        let run = Stored::read(&sandbox.path(model["training"]["file"].as_str().unwrap())).unwrap();
        let lowest = run.epochs.iter().map(|epoch| epoch.validation_loss).fold(f64::MAX, f64::min);
        assert!((model["loss"].as_f64().unwrap() - lowest).abs() < 1e-6);
        assert!(run.epochs[3].train_loss < run.epochs[0].train_loss);
    }

    sandbox.sh("paa dataset build all -o fewer --sample 20 --ignore-function main; paa eval fewer --runs runs --whole").succeed();
    for command in ["paa eval fewer --runs runs", "paa tune fewer --grid grid.yaml -o runs"] {
        assert!(sandbox.sh(command).failure_text().contains("trained on other programs"));
    }
    assert!(
        sandbox
            .sh("echo 'task: range' > grid.yaml; paa tune data --grid grid.yaml -o runs")
            .failure_text()
            .contains("has no query")
    );
    let complaint =
        sandbox.sh("f=$(ls runs/*.run | tail -1); echo >> $f; paa eval data --runs runs").failure_text();
    assert!(complaint.contains(".run is damaged"), "{complaint}");
}

#[test]
fn the_shipped_architecture_can_be_tuned_scored_and_adopted() {
    let sandbox = with_dataset();
    let grid = "propagation: shipped\nepochs: 30\nlayers: 3\nembedding_dropout: 0\nreadout_dropout: 0\nwidth: 16\nbatch_size: 600";
    sandbox.write("grid.yaml", grid);
    sandbox.sh("paa tune data --grid grid.yaml -o runs").succeed();
    let scores = |options: &str| {
        sandbox.sh(&format!("paa eval data {options} --json")).json()["models"][0]["probabilities"].take()
    };
    let tuned = scores("--runs runs");
    assert!(tuned["brier"].as_f64().unwrap() < tuned["constant_brier"].as_f64().unwrap() / 2.0, "{tuned}");
    assert_ne!(scores(""), tuned);
    assert_eq!(sandbox.sh("paa train --adopt runs/*.run --json").json()["model_generation"], 1);
    assert_eq!(scores(""), tuned);

    tune(&sandbox, "epochs: 1\npropagation: mlp");
    assert!(sandbox.sh("paa train --adopt runs/*mlp*.run").failure_text().contains("`propagation: shipped`"));
}

#[test]
fn epochs_on_the_hints_alone_give_the_graph_a_head_start() {
    let sandbox = with_dataset();
    let grid =
        "propagation: shipped\nepochs: 1\nwidth: 16\nlayers: 1\nlearning_rate: 0.003\nembedding_dropout: 0";
    let [cold, warm] = [0, 200].map(|hint_epochs| {
        sandbox.write("grid.yaml", format!("{grid}\nhint_epochs: {hint_epochs}"));
        sandbox.sh(&format!("paa tune data --grid grid.yaml -o runs{hint_epochs}")).succeed();
        let scores = sandbox.sh(&format!("paa eval data --runs runs{hint_epochs} --json")).json();
        scores["models"][0]["probabilities"]["brier"].as_f64().unwrap()
    });
    assert!(warm < 0.8 * cold, "{warm} against {cold}");
}
