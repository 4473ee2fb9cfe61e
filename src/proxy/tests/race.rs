//! `barrier` and `conflict`.

use super::*;

const CONFLICT: &str = "409 ConcurrentModification";

async fn expired(proxy: &Proxy) -> bool {
    proxy
        .events()
        .await
        .iter()
        .any(|event| matches!(event, Event::HoldExpired { rule: 0 }))
}

/// Runs `call` once another is with the proxy.
async fn second<T>(proxy: &Proxy, call: impl Future<Output = T>) -> T {
    while proxy.step_proxy.in_flight.is_empty() {
        tokio::task::yield_now().await;
    }
    call.await
}

#[tokio::test]
async fn a_barrier_keeps_calls_from_the_cloud_until_it_fills_and_then_holds_no_more() {
    let proxy = Proxy::with("{ call: iam:CreateUser, do: barrier }").await;
    let look_then_fill = async { (proxy.users().await, proxy.create_user("b").await) };
    let told = tokio::join!(proxy.create_user("a"), second(&proxy, look_then_fill));
    assert_eq!(told, (Ok(()), (vec![], Ok(()))));
    proxy.create_user("c").await.unwrap();
    assert_eq!(proxy.fired().await, [Some(0), None, Some(0), None]);
    assert!(!expired(&proxy).await);
}

#[tokio::test]
async fn a_barrier_that_does_not_fill_in_time_lets_its_call_go_and_says_so() {
    let proxy = Proxy::with("{ call: iam:CreateUser, do: barrier, within: 10ms }").await;
    proxy.create_user("a").await.unwrap();
    // A late arrival does not fill it after all.
    proxy.create_user("b").await.unwrap();
    assert!(expired(&proxy).await);
    let effects: Vec<_> = proxy
        .records()
        .await
        .into_iter()
        .map(|call| call.fault.unwrap().effect)
        .collect();
    assert_eq!(effects, ["held at a barrier that never filled"; 2]);
}

#[tokio::test]
async fn the_same_call_wins_at_a_barrier_whichever_came_first() {
    for paths in [["/a/", "/b/"], ["/b/", "/a/"]] {
        let proxy = Proxy::with("{ call: iam:CreateUser, do: barrier }").await;
        let create = |path| proxy.call("iam:CreateUser", json!({"UserName": "u", "Path": path}));
        let (earlier, later) = tokio::join!(create(paths[0]), second(&proxy, create(paths[1])));
        assert_eq!(
            [earlier.is_ok(), later.is_ok()],
            paths.map(|path| path == "/a/")
        );
    }
}

#[tokio::test]
async fn a_call_conflicts_with_one_in_flight_and_never_reaches_the_cloud() {
    let proxy = Proxy::with("{ call: iam:CreateUser, do: conflict }").await;
    let told = tokio::join!(
        proxy.create_user("a"),
        second(&proxy, proxy.create_user("b"))
    );
    assert_eq!(told, (Ok(()), Err(CONFLICT.into())));
    assert_eq!(proxy.users().await, ["a"]);
    assert_eq!(proxy.fired().await, [None, Some(0), None]);
    assert!(!expired(&proxy).await);
}

#[tokio::test]
async fn calls_that_take_turns_do_not_conflict() {
    let proxy = Proxy::with("{ call: iam:CreateUser, do: conflict, within: 10ms }").await;
    assert_eq!(
        (proxy.create_user("a").await, proxy.create_user("b").await),
        (Ok(()), Ok(()))
    );
    assert_eq!(proxy.fired().await, [None, None]);
    assert!(expired(&proxy).await);
}

#[tokio::test]
async fn calls_that_a_barrier_releases_together_conflict() {
    let proxy = Proxy::with(
        "{ call: iam:CreateUser, do: barrier }, { call: iam:CreateUser, do: conflict }",
    )
    .await;
    let told = tokio::join!(
        proxy.create_user("b"),
        second(&proxy, proxy.create_user("a"))
    );
    assert_eq!(told, (Err(CONFLICT.into()), Ok(())));
}
