//! Reads a case's `lag`.

use crate::api::{Api, names};
use crate::model::{LagRule, schema};
use crate::support::Problem;
use crate::support::yaml::Node;

/// Reads a case's `lag`, which is a map from services to their lags.
pub(super) fn read(node: &Node, api: &dyn Api) -> Result<Vec<LagRule>, Problem> {
    node.entries()?
        .iter()
        .map(|(service, value)| rule(service, value, api))
        .collect()
}

/// Reads the lag of the service `name`, which is a duration or a map. In a map, `for` is how long a write stays unseen,
/// `reads` is another such time for IAM's own reads, and `flip` lets every second read see the write.
fn rule(name: &Node, node: &Node, api: &dyn Api) -> Result<LagRule, Problem> {
    let calls = api.canonical(&format!("{}:*", name.key()));
    let operations = api
        .matching(&calls)
        .map_err(|error| names::name_problem(name, error))?;
    // Any of the service's operations gives the service's canonical name.
    let Some(operation) = operations.first() else {
        return Err(name
            .problem("a lag is for one service")
            .hint("name it as the AWS CLI does: `iam`"));
    };
    let service = operation.service().to_owned();
    let place = name.place();
    if !node.is_map() {
        let lasts = node.duration()?;
        return Ok(LagRule {
            service,
            lasts,
            reads: lasts,
            flips: false,
            place,
        });
    }
    let fields = schema::fields(node, "a lag", "lag")?;
    if service != "iam" {
        fields.refuse(
            &["reads"],
            "is for IAM, whose writes other services wait for too",
        )?;
    }
    let lasts = fields.need("for")?.duration()?;
    let reads = fields.read("reads", Node::duration)?.unwrap_or(lasts);
    let flips = fields.read("flip", Node::boolean)?.unwrap_or(false);
    Ok(LagRule {
        service,
        lasts,
        reads,
        flips,
        place,
    })
}
