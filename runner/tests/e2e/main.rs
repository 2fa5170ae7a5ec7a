//! tripline as its users meet it: the binary, on files and loopback servers that each test sets up.

mod kit;

mod agents;
mod apps;
mod architecture;
mod attach;
mod blocking_first;
mod budgets;
mod cargo_test;
mod check;
mod choosing;
mod clouds;
mod compare;
#[cfg(target_os = "linux")]
#[cfg(has_fence)]
mod containment;
mod controls;
mod coverage;
mod dialects;
mod fates;
mod faults;
mod features;
mod github;
mod guards;
mod harness;
mod hostile;
mod html;
#[cfg(target_os = "linux")]
mod https;
mod init;
mod inputs;
mod library;
mod lines;
mod loading;
mod moves;
#[cfg(unix)]
mod own_tools;
mod promise;
mod providers;
mod reading;
mod recordings;
mod released;
mod replayed_model;
mod respelling;
mod safety;
mod sarif;
mod scale;
mod scan;
mod schema;
mod servers;
mod services;
mod shared_documents;
mod shows;
mod sink;
mod snapshots;
mod stale;
mod statistics;
#[cfg(target_os = "linux")]
mod system;
#[cfg(has_fence)]
mod triage;
#[cfg(has_fence)]
mod unedited;
mod variations;
mod varying;
mod verdicts;
#[cfg(has_fence)]
mod ways;
mod wordings;
mod workspace;
