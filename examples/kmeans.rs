//! k-means by Lloyd's algorithm. The distances from the points to the centres are never stored.

use cuarray::prelude::*;

const POINTS: usize = 20_000;
const FEATURES: usize = 8;
const CLUSTERS: usize = 12;

/// Starts from the first point, and keeps adding the one that is farthest from all those before it.
fn spread_out(points: &Array<f32>) -> Result<Array<f32>> {
    let mut chosen = vec![0];
    while chosen.len() < CLUSTERS {
        let gaps = cdist(points, points.take(&chosen[..], 0), Metric::SqEuclidean).min(1);
        chosen.push(gaps.argmax(..).item()?);
    }
    points.take(&chosen[..], 0).eval()
}

/// The centres, and each point's cluster.
fn kmeans(points: &Array<f32>) -> Result<(Array<f32>, Array<i64>)> {
    let clusters = points.device().arange(0, CLUSTERS as i64, 1)?;
    let mut centres = spread_out(points)?;
    loop {
        let nearest = cdist(points, &centres, Metric::SqEuclidean).argmin(1).eval()?;
        let members = nearest.equal(clusters.expand_dims(1)).astype::<f32>().expand_dims(2);
        let sizes = members.sum(1);
        let moved = where_(sizes.greater(0.0), (members * points).sum(1) / &sizes, &centres).eval()?;
        let shift = (&moved - &centres).norm(1).max(..).item()?;
        println!("the centres moved by up to {shift:.4}");
        if shift < 1e-4 {
            return Ok((moved, nearest));
        }
        centres = moved;
    }
}

fn main() -> Result<()> {
    let device = Device::auto()?;
    let mut rng = device.rng(0);
    let truth = (rng.uniform::<f32>([CLUSTERS, FEATURES])? * 60.0 - 30.0).eval()?;
    let sources = rng.integers(0..CLUSTERS as i64, [POINTS])?;
    let points = (truth.take(&sources, 0) + rng.normal::<f32>([POINTS, FEATURES])?).eval()?;

    let (centres, clusters) = kmeans(&points)?;
    let (errors, found) = knn(&truth, &centres, 1, Metric::Euclidean)?;
    let worst = errors.max(..).item()?;
    println!("each true centre is within {worst:.3} of one that was found");

    assert!(worst < 0.2);
    assert!(clusters.equal(found.squeeze(1).take(&sources, 0)).all(..).item()?);
    Ok(())
}
