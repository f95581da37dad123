//! A commit's edges, and the nodes that exist only because an edge leads to them.

use std::collections::BTreeMap;

use hc_provider::Error;

use super::{CHUNK, NodeWrite, Stamp};
use crate::store::{NodeRef, Param, Tx, sql};

/// Gives each written node the edges that it has now.
pub(super) async fn replace(tx: &mut Tx, writes: &[NodeWrite], nodes: &[NodeRef], stamp: Stamp) -> Result<(), Error> {
    let known: Vec<i64> = writes.iter().zip(nodes).filter(|(write, _)| !write.is_new).map(|(_, node)| node.0).collect();
    let mut former_targets: Vec<String> = Vec::new();
    for chunk in known.chunks(CHUNK) {
        let mut delete = sql("DELETE FROM edges WHERE source IN ");
        delete.push_list(chunk.iter().copied()).push(" RETURNING target").cached_if(chunk.len() == CHUNK);
        former_targets.extend(delete.column::<String>(&mut *tx).await?);
    }

    let edges: Vec<_> =
        writes.iter().zip(nodes).flat_map(|(write, node)| write.edges.iter().map(move |edge| (node.0, edge))).collect();
    for chunk in edges.chunks(CHUNK) {
        let rows = chunk.iter().map(|(source, edge)| {
            [(*source).into(), (&*edge.edge_type).into(), (&edge.target).into(), (&edge.target_type).into()]
        });
        let mut insert = sql("INSERT INTO edges (source, type, target, target_type)");
        insert
            .push_rows(rows)
            .push(" ON CONFLICT DO NOTHING")
            .cached_if(chunk.len() == CHUNK)
            .execute(&mut *tx)
            .await?;
    }

    let implied: BTreeMap<_, _> =
        edges.iter().filter_map(|(_, edge)| Some((&edge.target, edge.implied.as_ref()?))).collect();
    let rows: Vec<_> = implied.iter().map(|(id, node)| (*id, &node.node_type, &node.attrs)).collect();
    for chunk in rows.chunks(CHUNK) {
        let rows = chunk.iter().map(|(id, node_type, attrs)| {
            [
                Param::from(0_i64),
                (*id).into(),
                (*id).into(),
                (*node_type).into(),
                stamp.revision.into(),
                (*attrs).into(),
            ]
        });
        let mut insert = sql("INSERT INTO nodes (scope, key, id, type, revision, attrs)");
        insert.push_rows(rows).cached_if(false).push(
            " ON CONFLICT (scope, key) DO UPDATE SET deleted_at = NULL, revision = excluded.revision WHERE nodes.deleted_at IS NOT NULL",
        );
        insert.execute(&mut *tx).await?;
    }

    former_targets.retain(|target| !implied.contains_key(target));
    for chunk in former_targets.chunks(CHUNK) {
        let mut orphans = sql("UPDATE nodes SET deleted_at = ");
        orphans
            .push_bind(stamp.now)
            .push(", revision = ")
            .push_bind(stamp.revision)
            .push(" WHERE scope = 0 AND key IN ")
            .push_list(chunk);
        orphans
            .push(" AND NOT EXISTS (SELECT 1 FROM edges WHERE target = nodes.id)")
            .cached_if(false)
            .execute(&mut *tx)
            .await?;
    }
    Ok(())
}
